# What `cmake --install` installs: for each library, its headers, both builds and a .pc file.
install(DIRECTORY include/weft TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN observe EXCLUDE)
install(TARGETS weft_static weft_shared)

# weft.pc finds the prefix from its own place, so `--prefix` works, and so does moving the tree.
file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}/")
string(REGEX REPLACE "/$" "" pc_prefix "${pc_prefix}")
file(RELATIVE_PATH pc_libdir "${CMAKE_INSTALL_PREFIX}/" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_PREFIX}/" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/weft.pc.in weft.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/weft.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(WEFT_BUILD_OBSERVE)
  install(DIRECTORY include/weft/observe DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/weft"
    FILES_MATCHING PATTERN "*.h")
  install(TARGETS weft_observe_static weft_observe_shared)
  configure_file(cmake/weft-observe.pc.in weft-observe.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/weft-observe.pc"
    DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
