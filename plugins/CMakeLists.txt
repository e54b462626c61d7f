target_sources(ironpickle PRIVATE
  cache.cpp
  carrier.cpp
  elf_file.cpp
  elf_rewrite.cpp
  loader.cpp
  manifest.cpp
  package.cpp
  packer.cpp
  plugin.cpp
)
target_compile_definitions(ironpickle PRIVATE
  BOOST_DLL_USE_STD_FS IRONPICKLE_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")
