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
list(FILTER test_sources EXCLUDE REGEX "^search/")
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "\\1_\\2" name ${source})
  weft_add_test(${name} ${source} weft_static)
endforeach()

foreach(dir examples install)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${dir}/CMakeLists.txt)
    add_subdirectory(${dir})
  endif()
endforeach()
