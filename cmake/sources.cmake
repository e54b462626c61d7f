# ironpickle_add_folder(<target> <folder>) adds a folder's sources as one translation unit.
#
# Most of a file's compile time is in its headers, which the files of a folder share. So the names
# in their unnamed namespaces must differ. clang-tidy still reads each file alone.
function(ironpickle_add_folder target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_avx2\\.cpp$")
  string(MAKE_C_IDENTIFIER ${folder} group)
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()
