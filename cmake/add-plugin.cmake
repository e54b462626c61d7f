# ironpickle_add_plugin(<name> <source>...) builds lib<name>.so, which load_plugin can load.
#
# It is a shared library, so that other plugins can link it. Its size is paid in every message that
# carries it, so unused code is dropped, and so are the symbols of an optimised build.
function(ironpickle_add_plugin name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PUBLIC ironpickle::ironpickle)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(${name} PRIVATE LINKER:--gc-sections LINKER:--build-id $<$<CONFIG:Release,MinSizeRel>:-s>)
endfunction()
