# libweft-observe. It calls only what libweft exports.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(kind static shared)
  set(name weft_observe_${kind})
  string(TOUPPER ${kind} keyword)
  add_library(${name} ${keyword} ${sources})
  weft_set_library_options(${name})
  target_compile_definitions(${name} PRIVATE _POSIX_C_SOURCE=200809L)
  target_link_libraries(${name} PUBLIC weft_${kind} PRIVATE PkgConfig::JANSSON)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME weft-observe)
endforeach()
set_target_properties(weft_observe_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
