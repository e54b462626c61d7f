// A weight update: for each parameter, its checksum before and after, and the blocks that differ.
// docs/format.md has the bytes.
//
// The writer keeps a copy of what it last sent, and compares the model with that. The reader keeps
// no copy. It computes the checksums of the live tensors, to see that they are the ones which the
// changes are for. So an update suits any receiver that has those values, however it got them.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "core/update/changes.hpp"

namespace ironpickle::internal {

inline constexpr std::array<char, 4> update_magic{'\x89', 'I', 'P', 'W'};

/// The remedy for whatever goes wrong between the two ends.
inline constexpr std::string_view how_to_start_again =
    "Nothing was changed. To start again, call reset() on the Encoder: its next update holds every "
    "value.";

struct ChangedBlock {
  std::size_t index;
  ChangeForm form;
  ByteSpan changes;
};

struct UpdatedTensor {
  /// More than one if the sender has tied them.
  std::vector<std::string> names;
  DType dtype = DType::float32;
  Tensor::Shape shape{};
  /// Its checksums. It has none from before if it is sent whole.
  std::optional<std::uint64_t> before{};
  std::uint64_t after = 0;
  /// In the order of their indices.
  std::vector<ChangedBlock> blocks{};
};

/// Gives memory for a message of that many bytes.
using Allocate = std::function<std::byte*(std::size_t)>;

/// It only points at the bytes of its changes.
struct Update {
  /// Which writer it is from, and how many updates that had written before.
  std::uint64_t sender = 0;
  std::uint64_t number = 0;
  /// Whether the writer had nothing to compare with, as after a reset.
  bool starts_again = false;
  std::vector<std::string> only{};
  std::vector<UpdatedTensor> tensors{};

  /// Checks the checksum and every change. Throws CorruptError or IncompatibleError.
  static Update parse(ByteSpan message);
  void write(const Allocate& allocate) const;
};

/// Fills in the checksum of a message that is otherwise complete.
void stamp_update(std::span<std::byte> message);

/// A random number, which tells one Encoder's messages from another's.
std::uint64_t new_identity();

}  // namespace ironpickle::internal
