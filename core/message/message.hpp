// One message: a graph with its type table, its code and its tensors, in a container.
#pragma once

#include "core/graph/graph_reader.hpp"
#include "core/graph/graph_writer.hpp"
#include "core/message/carried_code.hpp"
#include "core/message/container.hpp"

namespace ironpickle::internal {

/// Where a part of a message travels.
enum class Carry : std::uint8_t {
  inside,
  /// The caller sends it by other means: storages as buffers, or plugins before the message.
  beside,
};

/// What a message holds other than its graph. docs/format.md describes each section.
struct Contents {
  /// The parts of the Python section.
  std::span<const std::string_view> python{};
  std::string_view plain{};
  std::string_view names{};
  std::string_view notes{};
  const std::uint64_t* connection = nullptr;
  Carry storages = Carry::inside;
  bool is_signed = false;
};

class MessageWriter {
 public:
  GraphWriter graph;

  /// Ends the graph and adds the other sections. Then `container` gives the bytes.
  void seal(const Contents& contents = {});
  /// The same, without the plugins' bytes or the tensors: the caller sends both beside it.
  void seal_bare();

  /// Carries a plugin although the graph may not need it.
  void require(const Module& module);
  /// The plugins that the message needs, each after its dependencies.
  const std::vector<const Module*>& modules();
  /// The plugins that the receiver has, whose bytes are left out.
  std::vector<const Module*> received;

  /// On a connection, later messages hold only the rows that are new.
  void mark_tables_sent() {
    rows_sent_ = graph.types.size();
    modules_sent_ = modules_.size();
  }

  ContainerWriter container{graph};

 private:
  void write_tables(Carry code);

  std::vector<const Module*> modules_;
  std::size_t rows_sent_ = 0;
  std::size_t modules_sent_ = 0;
};

class MessageReader {
 public:
  /// Loads the message's tensors, and then its code. The container's bytes must outlive it.
  MessageReader(const ContainerReader& container, const LoadOptions& options)
      : MessageReader(container, options, container.load_storages()) {}
  MessageReader(const ContainerReader& container, const LoadOptions& options,
                const Storages& storages);

  TypeTable types;
  GraphReader graph;
};

// These two parse one table each, and run no carried code.

std::vector<CarriedCode> code_in(const ContainerReader& container);
/// `modules` has one entry, which may be null, for each row of the code table.
void read_types(std::string_view rows, std::span<const Module* const> modules, TypeTable& types);

/// Loads a message of one C++ value, whose type table has been read.
void read_value(const ContainerReader& container, TypeTable& types, const LoadOptions& options,
                const abi::TypeRecord& record, abi::Receiver receiver);

}  // namespace ironpickle::internal
