// Numbers the shared objects of a save, and recognises one that is met again.
//
// A hash table of addresses would do, but most objects have one owner and are met once, so hashing
// them is wasted. They cannot simply be left out: a weak pointer may observe such an object, or its
// one pointer may be written twice. So there are three structures:
//
// - a list of every object, by number;
// - a bitmap of every address, which is cheap because a heap is dense;
// - a hash table, which at first gets only the objects that have several owners.
//
// A clear bit proves that an object is new. If the bit is set and the table lacks the object, the
// table catches up with the list, and is asked again. A tree of a million nodes therefore hashes
// almost none of them, unless its nodes have weak pointers to their parents.
//
// The bitmap also gets the control block of each object that has several owners. A bit that is set
// already is the sign that ownership.hpp needs, of two objects with one control block.
#pragma once

#include <array>
#include <boost/container/deque.hpp>
#include <boost/container/options.hpp>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "reflect/type_entry.hpp"

namespace ironpickle::internal {

/// A list that copies nothing as it grows.
template <class T>
using Blocks =
    boost::container::deque<T, void,
                            boost::container::deque_options_t<boost::container::block_size<1024>>>;

class IdentityMap {
 public:
  struct Found {
    std::uint64_t id;
    bool is_new;
  };

  /// Objects at one address are distinct if their types are, like a struct and its first member.
  /// `sole` says that the object has one owner.
  Found intern(const void* address, const TypeEntry* type, const void* control_block, bool sole) {
    const Key key{reinterpret_cast<std::uintptr_t>(address), type, control_block};
    if (count_ == 0) {
      first_keys_[0] = key;
      return {count_++, true};
    }
    if (!index_ || index_->mark(key.address)) [[unlikely]]
      return find_or_add(key);
    index_->keys.emplace_back(key.address, type, control_block);
    if (!sole) {
      index_->insert({key.address, count_, type});
      mark_control_block(key);
    }
    return {count_++, true};
  }

  std::uint64_t size() const { return count_; }
  /// Whether an object of any type is at this address.
  bool has(const void* address);
  /// False only if no two objects have one control block.
  bool may_share_control_blocks() const { return shares_control_blocks_; }

  template <class Visitor>
  void for_each(Visitor visitor) const {
    for (std::uint64_t id = 0; id != count_; ++id) {
      const Key& key = index_ ? index_->keys[id] : first_keys_[id];
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      visitor(reinterpret_cast<const void*>(key.address), key.type, key.control_block);
    }
  }

  void clear() {
    count_ = 0;
    shares_control_blocks_ = false;
    index_.reset();
  }

 private:
  struct Key {
    Key() = default;
    Key(std::uintptr_t address, const TypeEntry* type, const void* control_block)
        : address(address), type(type), control_block(control_block) {}

    std::uintptr_t address;
    const TypeEntry* type;
    const void* control_block;
  };

  class Index {
   public:
    struct Slot {
      std::uintptr_t address = 0;
      std::uint64_t id = 0;
      /// The list has it too, but reading it there would miss the cache.
      const TypeEntry* type = nullptr;
    };

    /// Sets the bit of the address, and returns what it was.
    bool mark(std::uintptr_t address) {
      const std::uintptr_t region = address >> region_bits;
      Recent& recent = recent_[region % recent_.size()];
      if (recent.region != region) [[unlikely]]
        recent = {region, &regions_[region]};
      const std::size_t bit = (address >> granule_bits) % region_granules;
      std::uint64_t& word = (*recent.bits)[bit / 64];
      const std::uint64_t mask = std::uint64_t{1} << (bit % 64);
      return (std::exchange(word, word | mask) & mask) != 0;
    }

    /// Does nothing if the object is there already.
    void insert(const Slot& added);

    template <class Accept>
    const Slot* find(std::uintptr_t address, Accept accept) const {
      for (std::size_t i = home(address); slots_[i].address != 0;
           i = (i + 1) & (slots_.size() - 1)) {
        if (slots_[i].address == address && accept(slots_[i].type)) return &slots_[i];
      }
      return nullptr;
    }

    Blocks<Key> keys;
    /// Every object below this number is in the table.
    std::uint64_t complete_below = 0;

   private:
    static constexpr unsigned granule_bits = 4;
    static constexpr unsigned region_bits = 18;
    static constexpr std::size_t region_granules = std::size_t{1} << (region_bits - granule_bits);
    using Bits = std::array<std::uint64_t, region_granules / 64>;
    struct Recent {
      std::uintptr_t region = UINTPTR_MAX;
      Bits* bits = nullptr;
    };

    std::size_t home(std::uintptr_t address) const {
      return (address * 0x9E3779B97F4A7C15U) >> shift_;
    }

    std::unordered_map<std::uintptr_t, Bits> regions_;
    std::array<Recent, 256> recent_;
    std::vector<Slot> slots_ = std::vector<Slot>(64);
    unsigned shift_ = 64 - 6;
    std::size_t used_ = 0;
  };

  Found find_or_add(Key key);
  void index_all();
  void mark_control_block(const Key& key) {
    if (key.control_block != nullptr)
      shares_control_blocks_ |= index_->mark(reinterpret_cast<std::uintptr_t>(key.control_block));
  }

  /// A message with no more objects than this is searched in order, and allocates nothing.
  static constexpr std::size_t few = 16;

  std::array<Key, few> first_keys_;
  std::uint64_t count_ = 0;
  bool shares_control_blocks_ = false;
  std::unique_ptr<Index> index_;
};

}  // namespace ironpickle::internal
