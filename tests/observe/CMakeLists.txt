if(NOT WEFT_BUILD_OBSERVE)
  return()
endif()

weft_add_test(observe_dag test_dag.c weft_observe_static)
target_link_libraries(observe_dag PRIVATE PkgConfig::JANSSON)

add_executable(export_graph export_graph.c)
target_link_libraries(export_graph PRIVATE weft_test_support weft_observe_static)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME observe_formats
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_formats.py)
set_tests_properties(observe_formats PROPERTIES TIMEOUT 300
  ENVIRONMENT EXPORT_GRAPH=$<TARGET_FILE:export_graph>)
