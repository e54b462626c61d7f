// Memory straight from the kernel. It asks for huge pages, since page faults bound a large copy.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace ironpickle::internal {

inline constexpr std::size_t huge_page_size = std::size_t{2} << 20U;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

std::size_t page_size();

/// Owns a private mmap. `huge` and `stack` give zeroed pages, or throw std::bad_alloc.
class Mapping {
 public:
  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(base_, other.base_);
    std::swap(mapped_, other.mapped_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  static Mapping huge(std::size_t size);
  /// With a guard page below it.
  static Mapping stack(std::size_t size);
  /// Part of a file, whose pages are copied when they are written. Nothing, with errno set, on
  /// failure.
  static std::optional<Mapping> of_file(int descriptor, std::size_t offset, std::size_t size);

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  Mapping(std::size_t size, std::size_t slack, int flags);

  std::byte* base_ = nullptr;
  std::size_t mapped_ = 0;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// For a large copy that a program takes again and again: at least that many bytes, of any values.
/// A forked child finds zeros in them.
///
/// New pages must be faulted in and zeroed, which can take several times as long as the copy. So
/// one mapping is kept when it is given back. Its pages are marked as free: the kernel takes them
/// as soon as it needs memory, and until then they can be written again at no cost.
std::shared_ptr<Mapping> borrow_spare_memory(std::size_t size);

/// `memcpy` to memory that will not be read soon. `to` is a multiple of 64.
void copy_past_the_cache(std::byte* to, const std::byte* from, std::size_t size);

/// A thread's first exception makes the C++ runtime allocate, and if that fails the process ends.
/// This does it ahead of the work that may use memory up. False if there is none left already.
bool prepare_to_throw();

/// For a large allocation that is about to be filled. Does nothing to a small one.
void prefer_huge_pages(void* data, std::size_t size);

/// Backs 2 MiB of a memfd, which must still be zeros, with one huge page if the kernel can. It maps
/// the file through `read_only`, because a writable mapping that a fork inherited would keep the
/// file from being sealed.
void back_with_huge_page(int descriptor, int read_only, std::size_t offset);

/// Faults in pages of a mapped file. Returns false, with errno set, where touching them would raise
/// SIGBUS, as it does after the file was truncated.
bool page_in(std::span<const std::byte> bytes);

/// Faults in memory that is about to be filled, in one call and not page by page.
void prefault(std::span<std::byte> bytes);

/// Gives whole pages of a Mapping back to the kernel.
void discard_pages(void* data, std::size_t size);

}  // namespace ironpickle::internal
