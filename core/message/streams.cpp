#include "core/message/streams.hpp"

#include "core/message/port.hpp"
#include "core/message/provenance.hpp"
#include "core/message/staged_sink.hpp"
#include "core/system/file.hpp"

namespace ironpickle::internal {
namespace {

/// How much of a message may be allocated before any of it has arrived.
constexpr std::size_t first_allocation = std::size_t{64} << 10U;

/// The bytes of one message, in their order.
class PortSource final : public Source {
 public:
  explicit PortSource(abi::InputPort in) : in_(in) {}

  bool needs_order() const override { return true; }
  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override {
    read(padding);
    read({chunk.data, chunk.size});
    return chunk.data;
  }

  ContainerHeader read_header(Bytes& start) {
    ContainerHeader header{};
    start.resize(sizeof(header));
    // What is not ours is refused by its first bytes, since the others may never come.
    while (position_ != sizeof(header)) {
      read_some(std::span(start).subspan(position_));
      require_magic(std::span(start).first(position_));
    }
    std::memcpy(&header, start.data(), sizeof(header));
    if (header.head_size < sizeof(header) || header.head_size > header.total_size)
      throw_corrupt("the sizes in its header disagree");
    size_ = header.total_size;
    return header;
  }

  /// Appends to `start`, which has all that has been read, until it has `size` bytes.
  void extend(Bytes& start, std::size_t size) const {
    while (position_ != size) {
      start.resize(std::min(size, std::max(2 * position_, first_allocation)));
      read(std::span(start).subspan(position_));
    }
  }

  void skip_rest() const {
    Bytes ignored;
    ignored.resize(first_allocation);
    while (position_ != size_ && !has_ended_)
      read(std::span(ignored).first(std::min(ignored.size(), size_ - position_)));
  }

 private:
  void read(std::span<std::byte> bytes) const {
    while (!bytes.empty()) bytes = bytes.subspan(read_some(bytes));
  }

  std::size_t read_some(std::span<std::byte> bytes) const {
    const std::size_t got = read_port(in_, bytes, position_ != 0);
    position_ += got;
    if (got != 0) return got;
    has_ended_ = true;
    if (position_ == 0) throw EndOfStream("the stream has ended: there is no further message.");
    throw CorruptError("the stream ended inside a message, after " + std::to_string(position_) +
                       (size_ != 0 ? " of its " + std::to_string(size_) : "") +
                       " bytes. Its writer stopped, or it was cut short. Get the message again.");
  }

  abi::InputPort in_;
  std::size_t size_ = 0;
  mutable std::size_t position_ = 0;
  mutable bool has_ended_ = false;
};

Storages receive_storages(const PortSource& source, const ContainerReader& container) {
  constexpr std::size_t bytes_at_a_time = std::size_t{8} << 20U;
  const ContainerReader::Table table = container.storage_table();
  if (table.external) throw_corrupt("its tensors were sent beside it");
  Storages all;
  for (std::span<const Place> rest = table.places; !rest.empty();) {
    std::size_t count = 0;
    while (count != rest.size() && rest[count].offset - rest[0].offset < bytes_at_a_time) ++count;
    const Storages some = allocate_for(rest.first(count));
    read_storages(source, rest.first(count), some, container.section(Section::checksums));
    all.insert(all.end(), some.begin(), some.end());
    rest = rest.subspan(count);
  }
  return all;
}

}  // namespace

void write_container(ContainerWriter& container, abi::OutputPort out) {
  std::size_t tensor_bytes = 0;
  for (const StoragePart& part : container.storages()) tensor_bytes += part.storage->size;
  // A small message goes in one write, which a socket sends without waiting for an answer.
  if (tensor_bytes <= chunk_size) return write_port(out, container.take());
  SequentialSink sink([&](ByteSpan bytes) { write_port(out, bytes); });
  if (!sink.write_all(container)) {
    throw SaveError(
        "a tensor changed while it was written to the stream, so the reader will refuse this "
        "message. Pause what writes to the tensor, or dump a copy.");
  }
}

IncomingMessage::IncomingMessage(abi::InputPort in, const LoadOptions& options) {
  PortSource source(in);
  const ContainerHeader header = source.read_header(start_);
  const auto its_size = [&] {
    return "the next message says that it has " + std::to_string(header.total_size) + " bytes";
  };
  if (options.max_memory != 0 && header.total_size > options.max_memory) {
    throw LoadError(its_size() + ", more than max_memory allows (" +
                    std::to_string(options.max_memory) +
                    "). Close the stream. If it is genuine, raise LoadOptions::max_memory.");
  }
  try {
    source.extend(start_, header.head_size);
    // Only a head that is whole tells where the next message begins.
    if (head_checksum(start_) != header.checksum) throw_corrupt("its checksum does not match");
    try {
      // A signature is checked over the bytes as they were sent.
      if (names_a_key(options.trust)) source.extend(start_, header.total_size);
      ContainerReader& container = container_.emplace(start_, header.total_size);
      if (start_.size() != header.total_size)
        container.use_storages(receive_storages(source, container));
    } catch (const LoadError& error) {
      if (dynamic_cast<const CorruptError*>(&error) != nullptr ||
          dynamic_cast<const IncompatibleError*>(&error) != nullptr)
        source.skip_rest();
      throw;
    }
  } catch (const std::bad_alloc&) {
    throw SystemFailure<LoadError>(
        its_size() + ", and memory ran out. Close the stream, and free some.", ENOMEM);
  }
}

}  // namespace ironpickle::internal
