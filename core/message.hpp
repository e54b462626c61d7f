// One message: a graph with its type table, its code and its tensors, in a container.
#pragma once

#include "core/container.hpp"
#include "core/graph_reader.hpp"
#include "core/graph_writer.hpp"

namespace ironpickle::internal {

/// Where a part of a message travels.
enum class Carry : std::uint8_t {
  inside,
  /// The caller sends it by other means: storages as buffers, or plugins before the message.
  beside,
};

class MessageWriter {
 public:
  GraphWriter graph;

  struct Sealed {
    std::size_t size;
    std::vector<StoragePart> storages;
  };
  /// Ends the graph and adds the other sections. Then `container` gives the bytes.
  Sealed seal(std::string_view pickle = {}, Carry storages = Carry::inside);
  /// The same, without the plugins' bytes or the tensors: the caller sends both beside it.
  void seal_bare();

  /// The plugins that the graph needs, each after its dependencies.
  std::vector<const Module*> modules() const;

  ContainerWriter container{graph};

 private:
  void write_tables(Carry code);
};

class MessageReader {
 public:
  /// Verifies the message, and loads its tensors and then its code. The bytes must outlive it.
  MessageReader(ByteSpan message, const LoadOptions& options, std::span<const std::shared_ptr<Storage>> external = {});

  const ContainerReader container;
  GraphReader graph;
};

}  // namespace ironpickle::internal
