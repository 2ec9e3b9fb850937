if(NOT WEFT_BUILD_EXAMPLES)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME examples_pgzip COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_pgzip.py)
set_tests_properties(examples_pgzip PROPERTIES TIMEOUT 300 ENVIRONMENT PGZIP=$<TARGET_FILE:pgzip>)
