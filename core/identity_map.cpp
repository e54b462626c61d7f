#include "core/identity_map.hpp"

#include "reflect/cast.hpp"

namespace ironpickle::internal {

void IdentityMap::Index::insert(std::uintptr_t address, std::uint64_t id) {
  if (2 * used_ >= slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(4 * slots_.size()));
    shift_ -= 2;
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.address != 0) insert(slot.address, slot.id);
    }
  }
  std::size_t i = home(address);
  for (; slots_[i].address != 0; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i].id == id) return;
  }
  slots_[i] = {address, id};
  ++used_;
}

IdentityMap::Found IdentityMap::find_or_add(Key key) {
  const auto matches = [&](std::uint64_t id) {
    return keys_[id].type == key.type || same_type(*keys_[id].type->record, *key.type->record);
  };
  const auto index_all = [&] {
    for (std::uint64_t& id = index_->complete_below; id != keys_.size(); ++id) {
      index_->mark(keys_[id].address);
      index_->insert(keys_[id].address, id);
    }
  };

  if (index_) {
    const Index::Slot* slot = index_->find(key.address, matches);
    if (slot == nullptr) {
      index_all();
      slot = index_->find(key.address, matches);
    }
    if (slot != nullptr) return {slot->id, false};
  } else {
    for (std::uint64_t id = 0; id != keys_.size(); ++id) {
      if (keys_[id].address == key.address && matches(id)) return {id, false};
    }
    if (keys_.size() == few) index_ = std::make_unique<Index>();
  }
  keys_.push_back(key);
  if (index_) index_all();
  return {keys_.size() - 1, true};
}

}  // namespace ironpickle::internal
