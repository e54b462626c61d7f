# Installs the library, the headers that plugins need, and the files for CMake and for pkg-config.
# A wheel has the same tree inside the Python package.
include(CMakePackageConfigHelpers)

if(IRONPICKLE_PYTHON)
  set(root ironpickle/)
  set(includedir include)
  set(libdir lib)
else()
  include(GNUInstallDirs)
  set(root "")
  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
endif()
set(headers_folder ${root}${includedir})
set(library_folder ${root}${libdir})
set(package_folder ${library_folder}/cmake/ironpickle)

install(TARGETS ironpickle EXPORT ironpickle-targets
  LIBRARY DESTINATION ${library_folder} NAMELINK_SKIP
  INCLUDES DESTINATION ${headers_folder})
# What -lironpickle finds. It is a linker script, as a wheel cannot hold a symbolic link.
file(CONFIGURE OUTPUT installed/libironpickle.so CONTENT "INPUT(libironpickle.so.1)\n")
install(FILES ${PROJECT_BINARY_DIR}/installed/libironpickle.so DESTINATION ${library_folder})
install(DIRECTORY include/ironpickle DESTINATION ${headers_folder} PATTERN library_flags.hpp EXCLUDE)
include(cmake/install-library-flags.cmake)
ironpickle_install_library_flags(${headers_folder})

# As system headers, ours give no warnings in a user's build.
set(compile_flags "")
set(link_flags "")
if(IRONPICKLE_PYTHON OR NOT CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  set(compile_flags [[ -isystem ${includedir}]])
  set(link_flags [[ -L${libdir} -Wl,-rpath,${libdir}]])
endif()

# A notebook must be able to compile a plugin on a machine that has only a compiler.
set(cereal_elsewhere "")
if(IRONPICKLE_PYTHON OR cereal_SOURCE)
  install(DIRECTORY ${cereal_HEADERS}/cereal DESTINATION ${headers_folder})
elseif(NOT cereal_HEADERS MATCHES "^/usr(/local)?/include$")
  set(cereal_elsewhere ${cereal_HEADERS})
  string(APPEND compile_flags " -isystem ${cereal_HEADERS}")
endif()

install(EXPORT ironpickle-targets NAMESPACE ironpickle:: DESTINATION ${package_folder})
write_basic_package_version_file(ironpickle-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/ironpickle-config.cmake.in installed/ironpickle-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/installed/ironpickle-config.cmake cmake/add-plugin.cmake
  ${PROJECT_BINARY_DIR}/ironpickle-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig /${libdir}/pkgconfig /)
configure_file(cmake/ironpickle.pc.in installed/ironpickle.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/installed/ironpickle.pc DESTINATION ${library_folder}/pkgconfig)
