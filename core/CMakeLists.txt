target_sources(ironpickle PRIVATE
  block_copy.cpp
  bytes.cpp
  checksum.cpp
  container.cpp
  conversion.cpp
  convertible.cpp
  copy.cpp
  dtype.cpp
  extended.cpp
  field_loader.cpp
  function.cpp
  graph_reader.cpp
  graph_skipper.cpp
  graph_writer.cpp
  guest.cpp
  identity_map.cpp
  layer.cpp
  layer_members.cpp
  memory.cpp
  message.cpp
  pointer_reader.cpp
  serialize.cpp
  settle.cpp
  stack.cpp
  tensor.cpp
  tensor_table.cpp
  tensor_view.cpp
  trust.cpp
  walk.cpp
)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(ironpickle PRIVATE checksum_avx2.cpp)
  set_source_files_properties(checksum_avx2.cpp TARGET_DIRECTORY ironpickle PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
