#include "core/update/update.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

#include "core/system/memory.hpp"
#include "core/system/parallel.hpp"
#include "core/update/blocks.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::uint32_t update_version = 1;

/// The same in every version, so that damage is told apart from a newer one.
struct UpdateHeader {
  std::array<char, 4> magic;
  std::uint32_t version;
  std::uint64_t checksum;
};

/// It is made from the checksums of parts, so that threads can share the work.
std::uint64_t checksum_of_update(ByteSpan message) {
  const ByteSpan rest = message.subspan(sizeof(UpdateHeader));
  std::vector<std::uint64_t> sums(blocks_in(rest.size()));
  in_parallel(sums.size(), rest.size(), [&](std::size_t i) {
    sums[i] = checksum(rest.subspan(i * block_size, size_of_block(i, rest.size())));
  });
  std::uint64_t start = 0;
  std::memcpy(&start, message.data(), sizeof(start));
  return checksum_of_sums(sums) ^ start;
}

void require_whole_update(ByteSpan message) {
  UpdateHeader header{};
  as_text(message).copy(reinterpret_cast<char*>(&header), sizeof(header));
  if (header.magic != update_magic) {
    throw CorruptError(
        "this is no weight update, or its start is damaged. Pass what dumps_parameters gave. " +
        std::string(how_to_start_again));
  }
  if (message.size() < sizeof(header) || header.checksum != checksum_of_update(message)) {
    throw CorruptError("the update is damaged or cut short. Send it again if you have it. " +
                       std::string(how_to_start_again));
  }
  if (header.version != update_version) {
    throw IncompatibleError("the update has format version " + std::to_string(header.version) +
                            ", which this ironpickle does not know. Upgrade ironpickle.");
  }
}

void append_word(std::string& out, std::uint64_t word) {
  out += as_text(std::as_bytes(std::span(&word, 1)));
}

void append_names(std::string& out, const std::vector<std::string>& names) {
  append_varint(out, names.size());
  for (const std::string& name : names) append_counted(out, name);
}

std::vector<std::string> take_names(Parser& in) {
  std::vector<std::string> names;
  for (std::size_t left = in.count(); left != 0; --left) names.emplace_back(in.counted());
  return names;
}

void append_row(std::string& out, const UpdatedTensor& tensor) {
  append_names(out, tensor.names);
  append_varint(out, static_cast<std::uint64_t>(tensor.dtype));
  append_varint(out, tensor.shape.size());
  for (const std::int64_t length : tensor.shape)
    append_varint(out, static_cast<std::uint64_t>(length));
  append_varint(out, tensor.before ? 1 : 0);
  if (tensor.before) append_word(out, *tensor.before);
  append_word(out, tensor.after);
  append_varint(out, tensor.blocks.size());
  std::size_t next = 0;
  for (const ChangedBlock& block : tensor.blocks) {
    append_varint(out, block.index - next);
    append_varint(out, (4 * block.changes.size()) + static_cast<std::size_t>(block.form));
    next = block.index + 1;
  }
}

/// Reads the dtype and the shape, and returns the size in bytes.
std::size_t take_layout(Parser& in, UpdatedTensor& tensor) {
  const std::uint64_t dtype = in.varint();
  tensor.dtype = static_cast<DType>(dtype);
  in.require(dtype <= UINT16_MAX && std::ranges::count(all_dtypes(), tensor.dtype) == 1);
  const std::size_t rank = in.count();
  in.require(rank <= max_dimensions);
  auto bytes = static_cast<std::int64_t>(size_of(tensor.dtype));
  for (std::size_t axis = 0; axis != rank; ++axis) {
    const std::int64_t length = tensor.shape.emplace_back(static_cast<std::int64_t>(in.varint()));
    in.require(length >= 0 && !__builtin_mul_overflow(bytes, length, &bytes));
  }
  return static_cast<std::size_t>(bytes);
}

/// A block's changes, and what they must fit.
struct BlockCheck {
  ChangedBlock block;
  std::size_t unit;
  std::size_t size;
};

UpdatedTensor take_row(Parser& in, Parser& changes, std::vector<BlockCheck>& checks) {
  UpdatedTensor tensor{take_names(in)};
  const std::size_t bytes = take_layout(in, tensor);
  const std::uint64_t has_before = in.varint();
  if (has_before != 0) tensor.before = in.word();
  tensor.after = in.word();
  const std::size_t count = in.count();
  in.require(!tensor.names.empty() && has_before <= 1 &&
             (tensor.before || count == blocks_in(bytes)));
  for (std::size_t index = 0; tensor.blocks.size() != count; ++index) {
    const std::uint64_t skipped = in.varint();
    const std::uint64_t word = in.varint();
    const auto form = static_cast<ChangeForm>(word % 4);
    in.require(skipped < blocks_in(bytes) - index &&
               form <= (tensor.before ? ChangeForm::bitmap : ChangeForm::whole));
    index += skipped;
    tensor.blocks.push_back({index, form, as_bytes(changes.take(word / 4))});
    checks.push_back({tensor.blocks.back(), unit_of(tensor.dtype), size_of_block(index, bytes)});
  }
  return tensor;
}

}  // namespace

Update Update::parse(ByteSpan message) {
  require_whole_update(message);
  Parser in(as_text(message.subspan(sizeof(UpdateHeader))), "the update");
  Update update;
  update.sender = in.word();
  update.number = in.varint();
  update.starts_again = in.varint() != 0;
  update.only = take_names(in);
  std::vector<BlockCheck> checks;
  std::set<std::string> names;
  for (Parser table(in.counted(), "the update's table"); !table.done();) {
    for (const std::string& name : update.tensors.emplace_back(take_row(table, in, checks)).names)
      table.require(names.insert(name).second);
  }
  in.require(in.done());
  // Going value by value costs several times as much as a copy of the same bytes.
  in_parallel(checks.size(), 8 * message.size(), [&](std::size_t i) {
    const auto& [block, unit, size] = checks[i];
    check_changes(block.form, block.changes, unit, size);
  });
  return update;
}

void Update::write(const Allocate& allocate) const {
  const UpdateHeader header{update_magic, update_version, 0};
  std::string head(as_text(std::as_bytes(std::span(&header, 1))));
  append_word(head, sender);
  append_varint(head, number);
  append_varint(head, starts_again ? 1 : 0);
  append_names(head, only);
  std::string table;
  for (const UpdatedTensor& tensor : tensors) append_row(table, tensor);
  append_counted(head, table);

  std::vector<std::pair<std::size_t, ByteSpan>> parts{{0, as_bytes(head)}};
  std::size_t size = head.size();
  for (const UpdatedTensor& tensor : tensors) {
    for (const ChangedBlock& block : tensor.blocks) {
      parts.emplace_back(size, block.changes);
      size += block.changes.size();
    }
  }
  std::byte* message = allocate(size);
  prefer_huge_pages(message, size);
  in_parallel(parts.size(), size,
              [&](std::size_t i) { std::ranges::copy(parts[i].second, message + parts[i].first); });
  stamp_update({message, size});
}

void stamp_update(std::span<std::byte> message) {
  if (message.size() < sizeof(UpdateHeader)) return;
  const std::uint64_t sum = checksum_of_update(message);
  std::memcpy(&message[offsetof(UpdateHeader, checksum)], &sum, sizeof(sum));
}

std::uint64_t new_identity() {
  std::random_device source;
  return (std::uint64_t{source()} << 32U) | source();
}

}  // namespace ironpickle::internal
