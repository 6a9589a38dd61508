find_package(GTest REQUIRED CONFIG)

add_executable(gptape_tests
  conformance/fitting_test.cpp
  conformance/losses_test.cpp
  conformance/metrics_test.cpp
  conformance/operators_test.cpp
  conformance/programs_test.cpp
  conformance/suite.cpp
  compiler_test.cpp
  dataset_test.cpp
  parser_test.cpp
  server_test.cpp
  support.cpp)
target_link_libraries(gptape_tests PRIVATE gptape_server GTest::gmock_main)
target_compile_options(gptape_tests PRIVATE -O1)  # Nearly all their time is the product's, and they build sooner.

add_executable(gptape_example ${PROJECT_SOURCE_DIR}/docs/example_client.cpp)
target_link_libraries(gptape_example PRIVATE gptape_proto)
