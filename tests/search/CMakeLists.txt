if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "The race search runs only on x86-64 Linux")
endif()
if(WEFT_SANITIZE)
  message(FATAL_ERROR "The race search is its own sanitizer: leave WEFT_SANITIZE empty")
endif()

set(WEFT_SEARCH_SCHEDULES 2000 CACHE STRING "Seeds for each scenario under ctest")

file(GLOB simulator_sources CONFIGURE_DEPENDS ${weft_SOURCE_DIR}/src/os/sim/*.c)
file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*.c)
file(GLOB random_sources CONFIGURE_DEPENDS ../random/*.c)
list(FILTER random_sources EXCLUDE REGEX "/test_[^/]*$")
list(APPEND scenario_sources ${random_sources})
file(GLOB selftest_sources CONFIGURE_DEPENDS selftest/*.c)

# src/os/sim comes first, so that its headers hide the native ones. Code has fixed addresses, which
# keeps replays exact, and frame pointers, which give the bounds of each frame.
add_library(weft_search_settings INTERFACE)
target_include_directories(weft_search_settings INTERFACE
  ${weft_SOURCE_DIR}/src/os/sim ${weft_SOURCE_DIR}/include ${weft_SOURCE_DIR}/src .)
target_compile_options(weft_search_settings INTERFACE
  -g1 -fno-pie -fno-omit-frame-pointer -fno-strict-aliasing -fcf-protection=none -U_FORTIFY_SOURCE)
target_link_options(weft_search_settings INTERFACE -no-pie)

add_library(weft_simulator OBJECT ${simulator_sources} options.c runner.c)
target_link_libraries(weft_simulator PUBLIC weft_search_settings)
target_compile_options(weft_simulator PRIVATE -O2)
target_compile_definitions(weft_simulator PRIVATE SIM_SOURCE_ROOT="${weft_SOURCE_DIR}/")

# Junk in fresh frames keeps a read of an unset variable from depending on earlier schedules.
include(CheckCCompilerFlag)
check_c_compiler_flag(-ftrivial-auto-var-init=pattern WEFT_HAS_AUTO_VAR_INIT)

# The sanitizer's flag is not passed to the linker: the simulator takes the place of its runtime.
function(weft_add_search name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE weft_simulator)
  target_compile_options(${name} PRIVATE -O1 -UNDEBUG -fsanitize=thread -Wvla
    $<$<BOOL:${WEFT_HAS_AUTO_VAR_INIT}>:-ftrivial-auto-var-init=pattern>
    $<$<C_COMPILER_ID:GNU>:-fno-inline-functions-called-once>)
  target_compile_definitions(${name} PRIVATE
    memcpy=__tsan_memcpy memmove=__tsan_memmove memset=__tsan_memset)
endfunction()

weft_add_search(weft_search_selftest ${selftest_sources})
add_test(NAME search_selftest COMMAND weft_search_selftest)
add_test(NAME search_replay COMMAND ${CMAKE_COMMAND} -DSEARCH=$<TARGET_FILE:weft_search_selftest>
  -P ${CMAKE_CURRENT_SOURCE_DIR}/selftest/replay.cmake)

weft_add_search(weft_search ${WEFT_CORE_SOURCES} ${scenario_sources})
add_test(NAME search COMMAND weft_search --jobs 2 --schedules ${WEFT_SEARCH_SCHEDULES})
set_tests_properties(search PROPERTIES PROCESSORS 2)
