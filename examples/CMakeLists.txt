find_package(ZLIB REQUIRED)

add_executable(pgzip
  pgzip/block.c pgzip/compress.c pgzip/draft.c pgzip/files.c pgzip/main.c pgzip/options.c
  pgzip/progress.c)
target_compile_definitions(pgzip PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
target_compile_options(pgzip PRIVATE -Wconversion)
target_link_libraries(pgzip PRIVATE weft_static ZLIB::ZLIB)
