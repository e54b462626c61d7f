#include "core/update/update_reader.hpp"

#include <map>
#include <numeric>
#include <set>

#include "core/system/parallel.hpp"
#include "core/tensor/overlap.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/parameter_names.hpp"
#include "core/tensor/strided_copy.hpp"
#include "core/update/blocks.hpp"

namespace ironpickle::internal {
namespace {

constexpr std::size_t most_senders = 1024;

/// A live tensor, and the row of the update that is for it.
struct Destination {
  const std::string* name;
  const UpdatedTensor* row;
  Tensor tensor;
};
using Destinations = std::vector<Destination>;

std::string mismatch_of(const Destination& one) {
  if (!one.tensor || one.tensor.dtype() != one.row->dtype || one.tensor.shape() != one.row->shape) {
    return "\n  " + shown(*one.name) + " is " + one.tensor.describe() + ", and the sender's is " +
           describe_tensor(one.row->dtype, one.row->shape);
  }
  const bool is_stuck = !one.row->blocks.empty() && !one.tensor.view().storage->writable;
  return is_stuck ? "\n  read-only: " + shown(*one.name) : "";
}

/// One for each view and row. A name that came along only for its tie need not be in the model.
Destinations destinations_of(const Update& update, const StateDict& parameters) {
  Destinations all;
  std::string problems;
  std::set<std::string_view> sent;
  for (const UpdatedTensor& row : update.tensors) {
    std::set<ViewKey> views;
    for (const std::string& name : row.names) {
      sent.insert(name);
      const auto found = parameters.find(name);
      if (found == parameters.end()) {
        if (is_chosen(name, update.only)) problems += "\n  unexpected: " + shown(name);
        continue;
      }
      const Destination one{&name, &row, found->second};
      problems += mismatch_of(one);
      if (one.tensor && one.tensor.size() != 0 && views.insert(key_of(one.tensor)).second)
        all.push_back(one);
    }
  }
  std::set<ViewKey> reached;
  for (const Destination& one : all) reached.insert(key_of(one.tensor));
  for (const auto& [name, tensor] : parameters) {
    const bool is_tied = tensor && reached.contains(key_of(tensor));
    if (!sent.contains(name) && !is_tied && is_chosen(name, update.only))
      problems += "\n  missing: " + shown(name);
  }
  if (!problems.empty()) {
    throw SchemaError(
        "the update is for another model, and nothing was changed. Make the two models alike, or "
        "choose what they share with `only` at the sender. They differ in:" +
        problems);
  }
  return all;
}

std::vector<std::uint64_t> checksums_of(const Destinations& all) {
  std::vector<std::vector<std::uint64_t>> sums;
  std::vector<std::pair<std::size_t, std::size_t>> blocks;
  std::size_t bytes = 0;
  for (const Destination& one : all) {
    bytes += bytes_in(one.tensor);
    const std::size_t count = sums.emplace_back(blocks_in(bytes_in(one.tensor))).size();
    for (std::size_t index = 0; index != count; ++index)
      blocks.emplace_back(sums.size() - 1, index);
  }
  in_parallel(blocks.size(), bytes, [&](std::size_t i) {
    const auto [place, index] = blocks[i];
    sums[place][index] = checksum(TensorBlock(all[place].tensor, index).bytes());
  });
  std::vector<std::uint64_t> totals(all.size());
  std::ranges::transform(sums, totals.begin(), checksum_of_sums);
  return totals;
}

void require_earlier_values(Destinations all) {
  std::erase_if(all, [](const Destination& one) { return !one.row->before; });
  const std::vector<std::uint64_t> found = checksums_of(all);
  for (std::size_t i = 0; i != all.size(); ++i) {
    if (found[i] == all[i].row->before) continue;
    const std::string cause =
        found[i] == all[i].row->after
            ? "it has the new values already, so the model has had this update"
            : "the model has missed an update, or something else has written to it, as training "
              "mode does to a running mean";
    throw LoadError(quote(*all[i].name) + " does not have the values that this update is for: " +
                    cause + ". " + std::string(how_to_start_again));
  }
}

/// No two of them overlap.
void write_changes(std::span<const Destination> all) {
  std::vector<std::pair<const Tensor*, const ChangedBlock*>> blocks;
  for (const Destination& one : all) {
    for (const ChangedBlock& block : one.row->blocks) blocks.emplace_back(&one.tensor, &block);
  }
  in_parallel(blocks.size(), blocks.size() * block_size, [&](std::size_t i) {
    const auto [tensor, block] = blocks[i];
    const TensorBlock live(*tensor, block->index);
    apply_changes(block->form, block->changes, unit_of(tensor->dtype()), live.bytes());
    live.store();
  });
}

/// As an expanded tensor does.
bool may_repeat_elements(const Tensor& tensor) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis != tensor.shape().size(); ++axis)
    axes.emplace_back(std::abs(tensor.strides()[axis]), tensor.shape()[axis]);
  std::ranges::sort(axes);
  std::int64_t reach = 1;
  for (const auto& [stride, length] : axes) {
    if (length > 1 && stride < reach) return true;
    reach += (length - 1) * stride;
  }
  return false;
}

/// Elements that share memory here may not at the sender, and one value would then overwrite
/// another. So the update is tried on a copy that overlaps in the same way, and that is returned.
Destinations rehearse(Destinations group) {
  std::vector<Tensor> views;
  for (const Destination& one : group) views.push_back(one.tensor);
  const std::shared_ptr<Storage> packed = pack(views);
  const std::shared_ptr<Storage> copy = copy_storages({packed})[0];
  for (std::size_t i = 0; i != group.size(); ++i) {
    const TensorView& view = views[i].view();
    const std::optional<Tensor> on_copy =
        make_view(copy, view.data - packed->data, view.dtype, view.shape, view.strides);
    group[i].tensor = on_copy.value();  // NOLINT(bugprone-unchecked-optional-access): it fits.
    write_changes({&group[i], 1});
  }
  const std::vector<std::uint64_t> found = checksums_of(group);
  for (std::size_t i = 0; i != group.size(); ++i) {
    if (found[i] == group[i].row->after) continue;
    throw SchemaError(quote(*group[i].name) +
                      " shares memory in this model, and the sender's values do not fit that. "
                      "Nothing was changed. Tie the same parameters in both models.");
  }
  return group;
}

}  // namespace

void UpdateReader::apply(const Update& update, const StateDict& parameters) {
  require_order(update);
  const Destinations all = destinations_of(update, parameters);
  require_earlier_values(all);

  std::vector<Tensor> tensors;
  for (const Destination& one : all) tensors.push_back(one.tensor);
  Group everything(all.size());
  std::iota(everything.begin(), everything.end(), 0);
  Destinations apart;
  std::vector<std::pair<Tensor, Tensor>> rehearsed;
  for (const Group& group : group_by_overlap(tensors, everything)) {
    Destinations members;
    for (const std::size_t i : group) members.push_back(all[i]);
    const auto changes = [](const Destination& one) { return !one.row->blocks.empty(); };
    if (std::ranges::none_of(members, changes)) continue;
    if (members.size() == 1 && !may_repeat_elements(members[0].tensor)) {
      apart.push_back(members[0]);
      continue;
    }
    const Destinations results = rehearse(members);
    for (std::size_t i = 0; i != members.size(); ++i) {
      if (changes(members[i])) rehearsed.emplace_back(members[i].tensor, results[i].tensor);
    }
  }

  write_changes(apart);
  for (const auto& [live, result] : rehearsed) copy_values(live.view(), result.view());
  advance(update);
}

void UpdateReader::require_order(const Update& update) const {
  const auto known = std::ranges::find(positions_, update.sender, &Position::sender);
  if (known == positions_.end()) return;
  const std::string numbers = "this is update " + std::to_string(update.number) +
                              ", and this Decoder's last was " + std::to_string(known->last);
  if (update.number <= known->last) {
    throw LoadError(numbers + ": it is repeated or late. Drop it, or for a second model use a " +
                    "second Decoder. " + std::string(how_to_start_again));
  }
  // Only an update of every parameter can show that the model has caught up.
  const bool may_skip = update.starts_again || (known->may_skip && update.only.empty());
  if (update.number != known->last + 1 && !may_skip) {
    throw LoadError(numbers + ": one between them is lost or late. Load that first. " +
                    std::string(how_to_start_again));
  }
}

void UpdateReader::advance(const Update& update) {
  std::erase_if(positions_, [&](const Position& one) { return one.sender == update.sender; });
  for (Position& one : positions_) one.may_skip |= update.starts_again;
  if (positions_.size() == most_senders) positions_.erase(positions_.begin());
  positions_.push_back({update.sender, update.number});
}

}  // namespace ironpickle::internal
