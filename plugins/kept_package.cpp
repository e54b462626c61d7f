#include "plugins/kept_package.hpp"

#include <map>

namespace ironpickle::internal {

KeptPackage::KeptPackage(std::string_view bytes) : contents_(Package::parse(bytes)) {
  std::map<std::size_t, std::string_view> by_offset;
  const auto offset_of = [&](std::string_view part) {
    return static_cast<std::size_t>(part.data() - bytes.data());
  };
  const auto keep_up_to = [&](std::size_t end) {
    const std::size_t start = size_;
    if (end > start) by_offset[start] = add_piece(bytes.substr(start, end - start));
  };
  for (const Package::Library& library : contents_.libraries) {
    keep_up_to(offset_of(library.bytes));
    keep_up_to(offset_of(library.bytes) + library.bytes.size());
  }
  keep_up_to(bytes.size());

  const auto move_to_piece = [&](std::string_view& part) {
    if (part.empty()) {
      part = {};
      return;
    }
    const auto [start, piece] = *std::prev(by_offset.upper_bound(offset_of(part)));
    part = piece.substr(offset_of(part) - start, part.size());
  };
  for (Package::Dependency& dependency : contents_.dependencies) {
    for (auto* part : {&dependency.name, &dependency.digest}) move_to_piece(*part);
  }
  for (Package::Library& library : contents_.libraries) {
    for (auto* part : {&library.name, &library.bytes, &library.subfolder}) move_to_piece(*part);
  }
}

std::vector<std::string_view> KeptPackage::pieces() const {
  std::vector<std::string_view> views;
  views.reserve(pieces_.size());
  for (const auto& piece : pieces_) views.emplace_back(*piece);
  return views;
}

std::string_view KeptPackage::add_piece(std::string_view piece) {
  // A package that fails to load takes its pieces with it, so these are weak.
  static auto& by_size = *new std::multimap<std::size_t, std::weak_ptr<const std::string>>;
  size_ += piece.size();
  for (auto [next, end] = by_size.equal_range(piece.size()); next != end; ++next) {
    if (auto known = next->second.lock(); known && *known == piece)
      return *pieces_.emplace_back(std::move(known));
  }
  by_size.emplace(piece.size(), pieces_.emplace_back(std::make_shared<const std::string>(piece)));
  return *pieces_.back();
}

}  // namespace ironpickle::internal
