if(NOT WEFT_BUILD_EXAMPLES)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME examples_pgzip COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_pgzip.py)
set_tests_properties(examples_pgzip PROPERTIES TIMEOUT 300 ENVIRONMENT PGZIP=$<TARGET_FILE:pgzip>)

get_target_property(sources shards SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/examples/)
add_executable(shards_lossy lossy_submit.c ${sources})
target_compile_definitions(shards_lossy PRIVATE weft_group_submit_copy=lossy_submit_copy)
target_link_libraries(shards_lossy PRIVATE examples_common)

add_test(NAME examples_shards
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_shards.py)
set_tests_properties(examples_shards PROPERTIES TIMEOUT 300
  ENVIRONMENT "SHARDS=$<TARGET_FILE:shards>;SHARDS_LOSSY=$<TARGET_FILE:shards_lossy>")

add_test(NAME examples_pages
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_pages.py)
set_tests_properties(examples_pages PROPERTIES TIMEOUT 300 ENVIRONMENT PAGES=$<TARGET_FILE:pages>)

if(WEFT_BUILD_OBSERVE)
  add_test(NAME examples_build
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_build.py)
  set_tests_properties(examples_build PROPERTIES TIMEOUT 300
    ENVIRONMENT "BUILD=$<TARGET_FILE:example_build>;REAL_CC=${CMAKE_C_COMPILER}")
endif()
