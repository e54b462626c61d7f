target_sources(ironpickle PRIVATE
  byte_string.cpp
  cast.cpp
  factory.cpp
  image.cpp
  number.cpp
  registry.cpp
  schema.cpp
  schema_encoder.cpp
  schema_parser.cpp
  type.cpp
  type_entry.cpp
  value.cpp
)
