target_sources(ironpickle PRIVATE
  archive.cpp
  archive_file.cpp
  atomic_file.cpp
  block_copy.cpp
  bytes.cpp
  checksum.cpp
  compose.cpp
  connection.cpp
  container.cpp
  copy.cpp
  dtype.cpp
  evolution.cpp
  evolution_rules.cpp
  extended.cpp
  field_loader.cpp
  file.cpp
  file_writer.cpp
  float_cast.cpp
  foreign_file.cpp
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
  parallel.cpp
  parameters.cpp
  plain.cpp
  plain_to_value.cpp
  pointer_reader.cpp
  recent_types.cpp
  serialize.cpp
  settle.cpp
  signature.cpp
  stack.cpp
  state_dict.cpp
  tensor.cpp
  tensor_names.cpp
  tensor_table.cpp
  tensor_view.cpp
  trust.cpp
  walk.cpp
)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(ironpickle PRIVATE checksum_avx2.cpp)
  set_source_files_properties(checksum_avx2.cpp TARGET_DIRECTORY ironpickle PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
