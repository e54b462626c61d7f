#include "core/graph/identity_map.hpp"

#include <algorithm>

#include "reflect/cast.hpp"

namespace ironpickle::internal {

void IdentityMap::Index::insert(const Slot& added) {
  if (2 * used_ >= slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    shift_ -= 2;
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.address != 0) insert(slot);
    }
  }
  std::size_t i = home(added.address);
  for (; slots_[i].address != 0; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i].id == added.id) return;
  }
  slots_[i] = added;
  ++used_;
}

IdentityMap::Found IdentityMap::find_or_add(Key key) {
  const auto matches = [&](const TypeEntry* type) {
    return type == key.type || same_type(*type->record, *key.type->record);
  };
  if (index_) {
    const auto find = [&] { return index_->find(key.address, matches); };
    const Index::Slot* slot = find();
    if (slot == nullptr) {
      index_all();
      slot = find();
    }
    if (slot != nullptr) return {slot->id, false};
  } else {
    for (std::uint64_t id = 0; id != count_; ++id) {
      if (first_keys_[id].address == key.address && matches(first_keys_[id].type))
        return {id, false};
    }
    if (count_ != few) {
      for (std::uint64_t id = 0; id != count_ && key.control_block != nullptr; ++id)
        shares_control_blocks_ |= first_keys_[id].control_block == key.control_block;
      first_keys_[count_] = key;
      return {count_++, true};
    }
    index_ = std::make_unique<Index>();
    index_->keys.assign(first_keys_.begin(), first_keys_.end());
    for (const Key& first : first_keys_) mark_control_block(first);
  }
  index_->keys.push_back(key);
  mark_control_block(key);
  ++count_;
  index_all();
  return {count_ - 1, true};
}

bool IdentityMap::has(const void* address) {
  const auto wanted = reinterpret_cast<std::uintptr_t>(address);
  if (!index_) {
    return std::any_of(first_keys_.begin(), first_keys_.begin() + count_,
                       [&](const Key& key) { return key.address == wanted; });
  }
  const auto is_indexed = [&] {
    return index_->find(wanted, [](const TypeEntry* /*type*/) { return true; }) != nullptr;
  };
  if (is_indexed()) return true;
  index_all();
  return is_indexed();
}

void IdentityMap::index_all() {
  for (std::uint64_t& id = index_->complete_below; id != count_; ++id) {
    const Key& key = index_->keys[id];
    index_->mark(key.address);
    index_->insert({key.address, id, key.type});
  }
}

}  // namespace ironpickle::internal
