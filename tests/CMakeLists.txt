find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# Has main. It names no build of the library, so that a test can choose a variant.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(weft_test_support STATIC ${support_sources})
string(TOUPPER ${WEFT_BACKEND} backend)
target_compile_definitions(weft_test_support PUBLIC WEFT_BACKEND_${backend})
target_include_directories(weft_test_support PUBLIC
  ${CMAKE_CURRENT_SOURCE_DIR} ${weft_SOURCE_DIR}/include
  ${weft_SOURCE_DIR}/src ${weft_SOURCE_DIR}/src/os/native)
target_link_libraries(weft_test_support PUBLIC PkgConfig::CHECK Threads::Threads m ${CMAKE_DL_LIBS})

function(weft_add_test name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft_test_support ${library})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# <dir>/test_<topic>.c becomes the program and the ctest entry <dir>_<topic>.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
list(FILTER test_sources EXCLUDE REGEX "^(search|observe)/")
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "\\1_\\2" name ${source})
  weft_add_test(${name} ${source} weft_static)
endforeach()

file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
target_sources(random_programs PRIVATE ${random_sources})

target_link_options(guest_thread_start PRIVATE LINKER:--wrap=pthread_create)
target_link_options(guest_wall_clock PRIVATE LINKER:--wrap=clock_gettime)
target_compile_definitions(guest_unload PRIVATE WEFT_SHARED_LIBRARY="$<TARGET_FILE:weft_shared>")
add_dependencies(guest_unload weft_shared)

add_executable(puppet flow/puppet.c)
foreach(name flow_process flow_process_output flow_process_stop flow_process_host)
  target_compile_definitions(${name} PRIVATE PUPPET="$<TARGET_FILE:puppet>")
  add_dependencies(${name} puppet)
endforeach()
target_link_options(flow_process_stop PRIVATE LINKER:--wrap=kill)

# Without the heavy fence, forks take another path. Only the Linux backend has that fence.
if(WEFT_BACKEND STREQUAL "linux")
  foreach(name flow_fork flow_run flow_loop)
    add_test(NAME ${name}_fenced COMMAND ${name})
    set_tests_properties(${name}_fenced PROPERTIES TIMEOUT 300 ENVIRONMENT WEFT_MEMBARRIER=0)
  endforeach()
endif()

# A debug build's checks catch each misuse of a job, and no correct use.
weft_add_library(weft_checked STATIC)
target_compile_definitions(weft_checked PRIVATE WEFT_CHECK_FORKS)
weft_add_test(flow_fork_misuse flow/fork_misuse.c weft_checked)
weft_add_test(flow_fork_checked flow/test_fork.c weft_checked)

# Users turn ThreadSanitizer on for their own code, and link the library as it was installed.
if(NOT WEFT_SANITIZE)
  include(CheckCSourceRuns)
  set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
  check_c_source_runs("int main(void) { return 0; }" WEFT_HAVE_TSAN)
  unset(CMAKE_REQUIRED_FLAGS)
  if(WEFT_HAVE_TSAN)
    weft_add_test(guest_tsan_user guest/tsan_user.c weft_shared)
    target_compile_options(guest_tsan_user PRIVATE -fsanitize=thread)
    target_link_options(guest_tsan_user PRIVATE -fsanitize=thread)
  else()
    message(STATUS "ThreadSanitizer does not run here, so guest_tsan_user is left out")
  endif()
endif()

foreach(dir examples install observe)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${dir}/CMakeLists.txt)
    add_subdirectory(${dir})
  endif()
endforeach()
