#include "core/archive/range_source.hpp"

namespace ironpickle::internal {

/// Each request ends where a chunk does, so no chunk lies across two of them.
class RangeSource::Pass final : public Source {
 public:
  Pass(const RangeSource& source, std::span<const Place> places) : source_(&source) {
    std::size_t begin = 0;
    for (const Place& place : places) {
      for (std::size_t done = 0; done == 0 || done < place.size; done += chunk_size) {
        const std::size_t start = place.offset + done;
        const std::size_t end = start + std::min(chunk_size, place.size - done);
        if (ends_.empty() || start > ends_.back() + storage_alignment ||
            end - begin > source.request_size_) {
          begin = start;
          ends_.emplace_back();
        }
        ends_.back() = end;
      }
    }
  }

  bool needs_order() const override { return true; }

  const std::byte* fetch(const Chunk& chunk, std::span<std::byte> padding) const override {
    const std::size_t begin = chunk.offset - padding.size();
    const std::size_t end = chunk.offset + chunk.size;
    if (begin == end) return chunk.data;
    if (!held_ || end > held_begin_ + held_->size) {
      held_.reset();
      held_ = source_->request(begin, *std::ranges::lower_bound(ends_, end) - begin);
      held_begin_ = begin;
    }
    const std::byte* start = held_->data + (begin - held_begin_);
    std::copy_n(start, padding.size(), padding.data());
    return start + padding.size();
  }

 private:
  const RangeSource* source_;
  /// Where each request ends.
  std::vector<std::size_t> ends_;
  /// The last answer, and its offset.
  mutable std::shared_ptr<Storage> held_;
  mutable std::size_t held_begin_ = 0;
};

std::shared_ptr<Storage> RangeSource::request(std::size_t offset, std::size_t size) const {
  std::shared_ptr<Storage> bytes = read_(offset, size);
  if (bytes->size != size) throw_changed();
  return bytes;
}

void RangeSource::read(std::size_t offset, std::span<std::byte> bytes) const {
  if (!bytes.empty()) std::copy_n(request(offset, bytes.size())->data, bytes.size(), bytes.data());
}

std::unique_ptr<Source> RangeSource::begin_pass(std::span<const Place> places) const {
  return std::make_unique<Pass>(*this, places);
}

Storages RangeSource::map(std::span<const Place> /*places*/) const {
  throw LoadError("cannot map " + quote(name_.string()) + ": only a local path can be mapped.");
}

}  // namespace ironpickle::internal
