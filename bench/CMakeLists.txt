# Builds an executable for each contender whose library is present. bench/run drives it.
cmake_minimum_required(VERSION 3.21)
project(weft_bench LANGUAGES C CXX)

set(WEFT_PREFIX "" CACHE PATH "Where Weft is installed")
set(PEER_PREFIX "" CACHE PATH "A conda-forge environment with more peers")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/../bin)
set(flags -O2 -g -DNDEBUG -D_GNU_SOURCE -Wall -Wextra -Wno-missing-field-initializers)
add_compile_options(${flags})

find_package(Threads REQUIRED)
find_package(PkgConfig)

# Scalar and aligned, so that the kernels run alike wherever the linker puts them.
add_library(harness STATIC
  harness/blocking.c harness/costs.c harness/forks.c harness/graphs.c harness/lanes.c
  harness/loops.c harness/main.c harness/maps.c harness/measure.c harness/results.c harness/rows.c
  harness/shapes.c harness/tally.c harness/tasks.c harness/work.c)
target_compile_options(harness PRIVATE
  -fno-tree-vectorize -fno-tree-slp-vectorize -falign-functions=64 -falign-loops=32)
target_include_directories(harness PUBLIC .)
target_link_libraries(harness PUBLIC Threads::Threads)

# contender(<name> <sources> <libraries>...) builds bin/<name>, as the target run-<name>.
function(contender name sources)
  list(TRANSFORM sources PREPEND contenders/)
  add_executable(run-${name} ${sources})
  set_target_properties(run-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(run-${name} PRIVATE harness ${ARGN})
  set_property(GLOBAL APPEND PROPERTY PRESENT ${name})
endfunction()

# The same, for a library in a prefix of its own, if `header` is there.
function(prefix_contender name sources prefix header)
  if(prefix AND EXISTS ${prefix}/include/${header})
    contender(${name} "${sources}" ${ARGN})
    target_include_directories(run-${name} SYSTEM PRIVATE ${prefix}/include)
    target_link_directories(run-${name} PRIVATE ${prefix}/lib)
  endif()
endfunction()

# The same, for a library of the system.
function(system_contender name source header)
  find_path(${name}_INCLUDE ${header})
  if(${name}_INCLUDE)
    contender(${name} ${source} ${ARGN})
    target_include_directories(run-${name} SYSTEM PRIVATE ${${name}_INCLUDE})
  endif()
endfunction()

set(weft weft/core.c weft/fanout.c weft/futures.c weft/graphs.c weft/sharing.c)
prefix_contender(weft "${weft}" "${WEFT_PREFIX}" weft/weft.h ${WEFT_PREFIX}/lib/libweft.a)
prefix_contender(weft-shared "${weft}" "${WEFT_PREFIX}" weft/weft.h ${WEFT_PREFIX}/lib/libweft.so)

contender(serial serial.c)
contender(mutex mutex.c)
contender(posix-spawn spawn.c)
system_contender(tbb tbb.cpp oneapi/tbb.h tbb)
system_contender(pthreadpool pthreadpool.c pthreadpool.h pthreadpool)
system_contender(libuv libuv.c uv.h uv)
system_contender(asio asio.cpp boost/asio/thread_pool.hpp)

prefix_contender(tbb-conda tbb.cpp "${PEER_PREFIX}" oneapi/tbb.h tbb)
prefix_contender(taskflow taskflow.cpp "${PEER_PREFIX}" taskflow/core/task_group.hpp)
prefix_contender(taskflow-pool taskflow.cpp "${PEER_PREFIX}" taskflow/core/task_group.hpp)
if(TARGET run-taskflow-pool)
  target_compile_definitions(run-taskflow-pool PRIVATE TF_ENABLE_TASK_POOL)
endif()
prefix_contender(folly folly.cpp "${PEER_PREFIX}" folly/Executor.h folly glog fmt)
if(TARGET run-folly)
  target_compile_definitions(run-folly PRIVATE GLOG_USE_GLOG_EXPORT)
  # folly is tuned for jemalloc, which replaces malloc only if the program itself links it.
  if(EXISTS ${PEER_PREFIX}/lib/libjemalloc.so)
    target_link_libraries(run-folly PRIVATE -Wl,--no-as-needed jemalloc)
  endif()
endif()

if(PKG_CONFIG_FOUND)
  pkg_check_modules(GLIB QUIET IMPORTED_TARGET glib-2.0)
endif()
if(GLIB_FOUND)
  contender(glib glib.c PkgConfig::GLIB)
endif()

# Each OpenMP runtime goes with its own compiler, and CMake has only one for C. Further arguments
# are for the link.
function(openmp_contender name compiler)
  find_program(${name}_COMPILER ${compiler})
  set(source ${CMAKE_SOURCE_DIR}/contenders/openmp.c)
  set(output ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  set(compile ${${name}_COMPILER} ${flags} -fopenmp -I${CMAKE_SOURCE_DIR} ${source})
  execute_process(COMMAND ${compile} -M RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
  if(missing STREQUAL "0")
    file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    add_custom_command(OUTPUT ${output} DEPENDS ${source} harness
      COMMAND ${compile} $<TARGET_FILE:harness> -pthread ${ARGN} -o ${output})
    add_custom_target(run-${name} ALL DEPENDS ${output})
    set_property(GLOBAL APPEND PROPERTY PRESENT ${name})
  endif()
endfunction()
openmp_contender(omp-gnu gcc)
openmp_contender(omp-llvm clang)
if(PEER_PREFIX AND EXISTS ${PEER_PREFIX}/lib/libomp.so)
  openmp_contender(omp-conda clang -L${PEER_PREFIX}/lib -Wl,-rpath,${PEER_PREFIX}/lib)
endif()

# Cargo works on a copy, so that its lock file, which follows Debian's versions, stays out of the
# source tree.
set(crates /usr/share/cargo/registry)
file(GLOB rayon_crate ${crates}/rayon-1*)
find_program(CARGO cargo)
if(CARGO AND rayon_crate)
  foreach(file Cargo.toml lib.rs work.rs)
    configure_file(contenders/rayon/${file} rayon/${file} COPYONLY)
    list(APPEND rayon_sources ${CMAKE_BINARY_DIR}/rayon/${file})
  endforeach()
  file(CONFIGURE OUTPUT rayon/.cargo/config.toml CONTENT
    "[source]\ncrates-io.replace-with = 'debian'\ndebian.directory = '${crates}'\n")
  set(rayon_library ${CMAKE_BINARY_DIR}/rayon/target/release/librayon_contender.a)
  add_custom_command(OUTPUT ${rayon_library} DEPENDS ${rayon_sources}
    COMMAND ${CARGO} build --quiet --release --offline --target-dir target
    WORKING_DIRECTORY ${CMAKE_BINARY_DIR}/rayon)
  contender(rayon rayon/variants.c ${rayon_library} harness m ${CMAKE_DL_LIBS})
  target_sources(run-rayon PRIVATE ${rayon_library})
endif()

get_property(present GLOBAL PROPERTY PRESENT)
list(JOIN present "\n" present)
file(WRITE ${CMAKE_BINARY_DIR}/present.txt "${present}\n")
