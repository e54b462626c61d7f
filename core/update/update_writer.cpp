#include "core/update/update_writer.hpp"

#include <cstring>
#include <set>
#include <utility>

#include "core/system/parallel.hpp"
#include "core/tensor/overlap.hpp"
#include "core/update/blocks.hpp"

namespace ironpickle::internal {

/// A view, with each name that it has.
struct NamedView {
  std::vector<std::string> names;
  Tensor tensor;
};

namespace {

std::vector<NamedView> distinct_views(const StateDict& parameters) {
  std::vector<NamedView> views;
  std::map<ViewKey, std::size_t> places;
  for (const auto& [name, tensor] : parameters) {
    if (!tensor) continue;
    // An empty tensor's address means nothing, and may be another one next time.
    const std::size_t place = tensor.size() == 0
                                  ? views.size()
                                  : places.try_emplace(key_of(tensor), views.size()).first->second;
    if (place == views.size()) views.push_back({{}, tensor});
    views[place].names.push_back(name);
  }
  return views;
}

/// Those that `only` chooses, and those that overlap them.
std::vector<NamedView> views_to_send(const StateDict& parameters, Only only) {
  for (const auto& [name, tensor] : chosen<SaveError>(parameters, only))
    require_saveable(name, tensor);
  std::vector<NamedView> views = distinct_views(parameters);
  if (only.empty()) return views;

  std::vector<Tensor> tensors;
  std::vector<Group> groups;
  Group filled;
  for (const NamedView& view : views) {
    (view.tensor.size() != 0 ? filled : groups.emplace_back()).push_back(tensors.size());
    tensors.push_back(view.tensor);
  }
  std::ranges::move(group_by_overlap(tensors, filled), std::back_inserter(groups));
  const auto has_chosen_name = [&](std::size_t i) {
    return std::ranges::any_of(views[i].names,
                               [&](const std::string& name) { return is_chosen(name, only); });
  };
  std::vector<NamedView> sent;
  for (const Group& group : groups) {
    if (std::ranges::none_of(group, has_chosen_name)) continue;
    for (const std::size_t i : group) sent.push_back(std::move(views[i]));
  }
  return sent;
}

}  // namespace

/// One pass over the parameters, which brings their copies up to date.
class UpdateWriter::Comparison {
 public:
  /// It takes their copies out of `earlier`, and leaves there only those of other names.
  Comparison(std::vector<NamedView> views, Copies& earlier) : views_(std::move(views)) {
    std::set<std::string_view> names;
    for (const NamedView& view : views_) {
      names.insert(view.names.begin(), view.names.end());
      auto found = earlier.extract(view.names);
      const bool fits = found && found.mapped().dtype == view.tensor.dtype() &&
                        found.mapped().shape == view.tensor.shape();
      copies_.push_back(fits ? std::move(found.mapped())
                             : Copy{view.tensor.dtype(), view.tensor.shape(), nullptr, {}});
      rows_.push_back({view.names, view.tensor.dtype(), view.tensor.shape()});
      if (fits) rows_.back().before = checksum_of_sums(copies_.back().sums);
    }
    std::erase_if(earlier, [&](const auto& entry) {
      return std::ranges::any_of(entry.first, [&](const auto& one) { return names.contains(one); });
    });
  }

  /// The rows point into this object, and into the copies.
  std::vector<UpdatedTensor> run() {
    allocate_new_copies();
    std::size_t bytes = 0;
    for (std::size_t row = 0; row != views_.size(); ++row) {
      bytes += copies_[row].values->size;
      for (std::size_t index = 0; index != copies_[row].sums.size(); ++index)
        blocks_.push_back({row, index});
    }
    in_parallel(blocks_.size(), bytes, [this](std::size_t i) { compare(blocks_[i]); });
    for (const Block& block : blocks_) {
      if (!block.form) continue;
      const bool is_whole = block.form == ChangeForm::whole;
      rows_[block.row].blocks.push_back(
          {block.index, *block.form, is_whole ? copy_of(block) : as_bytes(block.changes)});
    }
    for (std::size_t row = 0; row != rows_.size(); ++row)
      rows_[row].after = checksum_of_sums(copies_[row].sums);
    return std::move(rows_);
  }

  void give_copies_to(Copies& all) {
    for (std::size_t row = 0; row != views_.size(); ++row)
      all.emplace(std::move(views_[row].names), std::move(copies_[row]));
  }

 private:
  struct Block {
    std::size_t row;
    std::size_t index;
    std::optional<ChangeForm> form{};
    std::string changes{};
  };

  void allocate_new_copies() {
    std::vector<std::size_t> sizes;
    for (std::size_t row = 0; row != views_.size(); ++row) {
      if (!copies_[row].values) sizes.push_back(bytes_in(views_[row].tensor));
    }
    const Storages storages = allocate_storages(sizes);
    auto next = storages.begin();
    for (Copy& copy : copies_) {
      if (!copy.values) copy.values = *next++;
      copy.sums.resize(blocks_in(copy.values->size));
    }
  }

  std::span<std::byte> copy_of(const Block& block) const {
    const Storage& values = *copies_[block.row].values;
    return {values.data + (block.index * block_size), size_of_block(block.index, values.size)};
  }

  /// The checksum is of the copy, which cannot change under it, and is still in the cache.
  void compare(Block& block) {
    const Tensor& tensor = views_[block.row].tensor;
    const TensorBlock live(tensor, block.index);
    const std::span<std::byte> copy = copy_of(block);
    if (rows_[block.row].before) {
      block.form = take_changes(live.bytes(), copy, unit_of(tensor.dtype()), block.changes);
    } else {
      std::memcpy(copy.data(), live.bytes().data(), copy.size());
      block.form = ChangeForm::whole;
    }
    if (block.form) copies_[block.row].sums[block.index] = checksum(copy);
  }

  std::vector<NamedView> views_;
  std::vector<Copy> copies_;
  std::vector<UpdatedTensor> rows_;
  std::vector<Block> blocks_;
};

void UpdateWriter::write(const StateDict& parameters, Only only, const Allocate& allocate) {
  std::vector<NamedView> views = views_to_send(parameters, only);
  // An exception below destroys the copies, which would be ahead of what has been sent.
  Copies copies = std::exchange(copies_, {});
  Update update{identity_, written_, copies.empty(), {only.begin(), only.end()}};
  Comparison comparison(std::move(views), copies);
  if (only.empty()) copies.clear();
  update.tensors = comparison.run();
  update.write(allocate);
  comparison.give_copies_to(copies);
  copies_ = std::move(copies);
  ++written_;
}

}  // namespace ironpickle::internal
