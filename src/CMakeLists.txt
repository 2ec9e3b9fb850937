# Everything above the OS seam. The race search compiles the same files on the simulated backend.
file(GLOB WEFT_CORE_SOURCES CONFIGURE_DEPENDS base/*.c queue/*.c sched/*.c flow/*.c)
set(WEFT_CORE_SOURCES ${WEFT_CORE_SOURCES} PARENT_SCOPE)

# Files in os/native/ serve both real backends.
file(GLOB WEFT_OS_SOURCES CONFIGURE_DEPENDS os/native/*.c os/${WEFT_BACKEND}/*.c)

function(weft_set_library_options name)
  target_include_directories(${name} PRIVATE ${weft_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE
    -Wconversion -Wmissing-prototypes -Wstrict-prototypes -fno-semantic-interposition)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
endfunction()

# weft_add_library(<name> <STATIC|SHARED>) builds the library, for users or as a variant for tests.
set_property(GLOBAL PROPERTY WEFT_SOURCES ${WEFT_CORE_SOURCES} ${WEFT_OS_SOURCES})
function(weft_add_library name kind)
  get_property(sources GLOBAL PROPERTY WEFT_SOURCES)
  add_library(${name} ${kind} ${sources})
  weft_set_library_options(${name})
  target_include_directories(${name}
    PUBLIC $<BUILD_INTERFACE:${weft_SOURCE_DIR}/include>
    PRIVATE ${weft_SOURCE_DIR}/src/os/native)
  target_compile_definitions(${name} PRIVATE $<$<CONFIG:Debug>:WEFT_CHECK_FORKS>)
  target_link_libraries(${name} PUBLIC Threads::Threads)
endfunction()

weft_add_library(weft_static STATIC)
weft_add_library(weft_shared SHARED)
set_target_properties(weft_static weft_shared PROPERTIES OUTPUT_NAME weft)
set_target_properties(weft_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT APPLE)
  # Workers and thread-exit hooks may run the library's code after dlclose.
  target_link_options(weft_shared PRIVATE LINKER:-z,nodelete)
endif()
