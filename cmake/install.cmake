# Installs the library, the headers that plugins need, and the CMake package.
# A wheel has the same tree inside the Python package.
include(CMakePackageConfigHelpers)

if(IRONPICKLE_PYTHON)
  set(prefix ironpickle/)
endif()
set(package_folder ${prefix}lib/cmake/ironpickle)

install(TARGETS ironpickle EXPORT ironpickle-targets
  LIBRARY DESTINATION ${prefix}lib NAMELINK_SKIP
  INCLUDES DESTINATION ${prefix}include)
install(DIRECTORY include/ironpickle DESTINATION ${prefix}include)
install(EXPORT ironpickle-targets NAMESPACE ironpickle:: DESTINATION ${package_folder})
write_basic_package_version_file(ironpickle-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ironpickle-config.cmake cmake/add-plugin.cmake
  ${PROJECT_BINARY_DIR}/ironpickle-config-version.cmake DESTINATION ${package_folder})

if(IRONPICKLE_PYTHON)
  # A notebook must be able to compile a plugin on a machine that has only a compiler.
  install(DIRECTORY ${CEREAL_INCLUDE_DIR}/cereal DESTINATION ${prefix}include)
  foreach(package IN ITEMS libcereal-dev libxxhash-dev libdlpack-dev)
    find_file(${package}_LICENCE copyright PATHS /usr/share/doc/${package} NO_DEFAULT_PATH)
    if(${package}_LICENCE)
      file(REAL_PATH ${${package}_LICENCE} licence)
      string(REGEX REPLACE "^lib|-dev$" "" library ${package})
      install(FILES ${licence} DESTINATION ${prefix}licenses RENAME ${library}.txt)
    else()
      message(WARNING "The licence of ${package} was not found. Add it before you distribute this wheel.")
    endif()
  endforeach()
endif()
