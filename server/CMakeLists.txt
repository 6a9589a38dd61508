add_library(gptape_server STATIC
  address.cpp dataset_store.cpp device.cpp gate.cpp listener.cpp probe.cpp serve.cpp service.cpp telemetry.cpp wire.cpp)
target_compile_definitions(gptape_server PUBLIC GPTAPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gptape_server
  PUBLIC gptape_cuda gptape_proto prometheus-cpp::pull spdlog::spdlog
  PRIVATE absl::status gRPC::grpc++_reflection OpenSSL::Crypto)

add_executable(gptape-server main.cpp)
target_link_libraries(gptape-server PRIVATE gptape_server CLI11::CLI11 ${jemalloc_LIBRARY})
install(TARGETS gptape-server DESTINATION bin COMPONENT server)
