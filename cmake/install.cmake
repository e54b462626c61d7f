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
install(DIRECTORY include/ironpickle DESTINATION ${prefix}include PATTERN library_flags.hpp EXCLUDE)
include(${CMAKE_CURRENT_LIST_DIR}/install-library-flags.cmake)
ironpickle_install_library_flags(${prefix}include)
install(EXPORT ironpickle-targets NAMESPACE ironpickle:: DESTINATION ${package_folder})
write_basic_package_version_file(ironpickle-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ironpickle-config.cmake cmake/add-plugin.cmake
  ${PROJECT_BINARY_DIR}/ironpickle-config-version.cmake DESTINATION ${package_folder})
