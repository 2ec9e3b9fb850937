# A sanitized library needs the sanitizer's runtime, so it is not what users install.
if(WEFT_SANITIZE)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME install COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_install.py)
set(environment
  CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} WEFT_BUILD=${weft_BINARY_DIR}
  WEFT_LIBDIR=${CMAKE_INSTALL_LIBDIR} WEFT_VERSION=${weft_VERSION}
  WEFT_OBSERVE=$<BOOL:${WEFT_BUILD_OBSERVE}>)
set_tests_properties(install PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
