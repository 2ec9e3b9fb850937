find_package(ZLIB REQUIRED)

add_compile_options(-Wconversion)

add_library(examples_common STATIC
  common/bar.c common/batch.c common/command_line.c common/folders.c common/number.c)
target_compile_definitions(examples_common PUBLIC _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
target_include_directories(examples_common PUBLIC .)
target_link_libraries(examples_common PUBLIC weft_static)

add_executable(pgzip
  pgzip/block.c pgzip/compress.c pgzip/draft.c pgzip/files.c pgzip/main.c pgzip/options.c
  pgzip/progress.c)
target_link_libraries(pgzip PRIVATE examples_common ZLIB::ZLIB)

add_executable(shards
  shards/load.c shards/main.c shards/options.c shards/report.c shards/shard.c shards/store.c
  shards/table.c)
target_link_libraries(shards PRIVATE examples_common)

add_executable(pages pages/compress.c pages/convert.c pages/main.c pages/poppler.c)
target_link_libraries(pages PRIVATE examples_common ZLIB::ZLIB)

if(WEFT_BUILD_OBSERVE)
  add_executable(example_build build/compiler.c build/graph.c build/main.c build/sources.c)
  target_link_libraries(example_build PRIVATE examples_common weft_observe_static)
  set_target_properties(example_build PROPERTIES OUTPUT_NAME build)
endif()
