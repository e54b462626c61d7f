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

/// What a message holds beside its graph.
struct Contents {
  /// The parts of the Python section.
  std::span<const std::string_view> python{};
  Carry storages = Carry::inside;
};

class MessageWriter {
 public:
  GraphWriter graph;

  struct Sealed {
    std::size_t size;
    std::vector<StoragePart> storages;
  };
  /// Ends the graph and adds the other sections. Then `container` gives the bytes.
  Sealed seal(const Contents& contents = {});
  /// The same, without the plugins' bytes or the tensors: the caller sends both beside it.
  void seal_bare();

  /// Carries a plugin although the graph may not need it.
  void require(const Module& module);
  /// The plugins that the message needs, each after its dependencies.
  const std::vector<const Module*>& modules();

  /// The plugins that the receiver has, whose bytes are left out.
  std::vector<const Module*> received;

  ContainerWriter container{graph};

 private:
  void write_tables(Carry code);

  std::vector<const Module*> modules_;
};

class MessageReader {
 public:
  /// Loads the message's tensors, and then its code. The container's bytes must outlive it.
  MessageReader(const ContainerReader& container, const LoadOptions& options)
      : MessageReader(container, options, container.load_storages()) {}
  MessageReader(const ContainerReader& container, const LoadOptions& options,
                const Storages& storages);

  GraphReader graph;
};

}  // namespace ironpickle::internal
