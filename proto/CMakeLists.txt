set(schema gptape/v1/gptape)
set(generated ${schema}.pb.cc ${schema}.pb.h ${schema}.grpc.pb.cc ${schema}.grpc.pb.h)
list(TRANSFORM generated PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(OUTPUT ${generated}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${schema}.proto
  DEPENDS ${schema}.proto)

add_library(gptape_proto STATIC ${generated})
target_include_directories(gptape_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gptape_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)
install(FILES ${schema}.proto DESTINATION include/gptape/v1 COMPONENT protocol)
