#include "bindings/native/values/container_edits.hpp"

#include <algorithm>

#include "core/graph/compose.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::python {

using abi::Kind;

bool Container::has_unique_keys() const {
  return (record_->kind == Kind::set || record_->kind == Kind::map) &&
         !record_->has(abi::flag::repeats);
}

template <class Visit>
std::vector<Element> Container::collect(Visit visit) const {
  // The bits of a vector<bool> have no address that outlasts the visit.
  static std::array<bool, 2> bits{false, true};
  const bool has_bits =
      record_->kind == Kind::sequence && record_->parts[0]().kind == Kind::boolean;
  std::vector<Element> found;
  auto add = [&](std::size_t part, void* address) {
    if (part == 0) found.emplace_back();
    found.back()[part] = has_bits ? &bits[*static_cast<bool*>(address) ? 1 : 0] : address;
  };
  visit(abi::Callback<std::size_t, void*>::to(add));
  return found;
}

std::vector<Element> Container::elements() const {
  return collect([&](auto visitor) { record_->visit(address_, visitor); });
}

std::size_t Container::size() const {
  if (record_->kind == Kind::array) return record_->extent;
  return calls_ != nullptr ? calls_->size(address_) : elements().size();
}

Element Container::at(std::size_t index) const {
  if (record_->kind == Kind::array)
    return {static_cast<std::byte*>(address_) + (index * record_->parts[0]().size)};
  if (calls_ == nullptr) return elements()[index];
  return collect([&](auto visitor) { calls_->visit_at(address_, index, visitor); })[0];
}

Element Container::find(void* key) const {
  const auto found = collect([&](auto visitor) { calls_->visit_key(address_, key, visitor); });
  return found.empty() ? Element{} : found[0];
}

std::vector<Container::Source> Container::sources_of(const std::vector<Value>& parts) const {
  std::vector<Source> sources;
  for (std::size_t i = 0; i != parts.size(); i += width())
    sources.emplace_back(Element{parts[i].get(), parts[i + width() - 1].get()});
  return sources;
}

void Container::splice(std::size_t first, std::size_t removed,
                       const std::vector<Value>& parts) const {
  const std::size_t count = parts.size() / width();
  if (record_->kind == Kind::array && count == removed) {
    for (std::size_t i = 0; i != count; ++i)
      assign(record_->parts[0](), at(first + i)[0], parts[i].get());
    return;
  }
  if (calls_ != nullptr &&
      calls_->splice(address_, first, removed, count, addresses_of(parts).data()))
    return;
  std::vector<Source> sources;
  for (std::size_t i = 0, length = size(); i != length; ++i) {
    if (i < first || i >= first + removed) sources.emplace_back(i);
  }
  const std::vector<Source> added = sources_of(parts);
  // A new key goes last, so that it displaces no other.
  sources.insert(
      has_unique_keys() ? sources.end() : sources.begin() + static_cast<std::ptrdiff_t>(first),
      added.begin(), added.end());
  rearrange(sources);
}

void Container::put(const std::vector<Value>& parts) const {
  std::vector<Source> sources = sources_of(parts);
  if (calls_ != nullptr) {
    for (const Source& source : sources) calls_->put(address_, std::get<Element>(source).data());
    return;
  }
  std::ranges::reverse(sources);
  for (std::size_t i = 0, length = size(); i != length; ++i) sources.emplace_back(i);
  rebuild(sources);
}

void Container::rearrange(const std::vector<Source>& sources) const {
  if (record_->kind == Kind::array) return rearrange_array(sources);
  if (!rebuild(sources))
    throw py::value_error("two of the keys are equal as " + describe(record_->parts[0]()) + ".");
}

bool Container::rebuild(const std::vector<Source>& sources) const {
  if (record_->fill == nullptr || record_->construct == nullptr)
    throw py::type_error("the elements of a " + describe(*record_) + " cannot be moved.");
  const std::vector<Element> present = elements();
  std::vector<void*> parts;
  for (const Source& source : sources) {
    const auto* index = std::get_if<std::size_t>(&source);
    const Element& element = index != nullptr ? present.at(*index) : std::get<Element>(source);
    for (std::size_t part = 0; part != width(); ++part) parts.push_back(element[part]);
  }
  const Value rebuilt = blank_like(*record_, address_);
  const bool kept_all = record_->fill(rebuilt.get(), sources.size(), parts.data());
  assign(*record_, address_, rebuilt.get());
  return kept_all;
}

void Container::rearrange_array(const std::vector<Source>& sources) const {
  if (sources.size() != size()) {
    throw py::value_error("expected " + std::to_string(size()) + " values for " +
                          describe(*record_) + ", and got " + std::to_string(sources.size()) + ".");
  }
  const abi::TypeRecord& element = record_->parts[0]();
  const auto moves = [&](std::size_t to) {
    const auto* from = std::get_if<std::size_t>(&sources[to]);
    return from != nullptr && *from != to;
  };
  // All that can fail comes before the first move.
  std::vector<Value> in_transit(size());
  for (std::size_t i = 0; i != size(); ++i) {
    if (!moves(i)) continue;
    if (element.move_into == nullptr) {
      throw py::type_error("the elements of a " + describe(*record_) +
                           " cannot be moved. Give their class a noexcept move constructor.");
    }
    in_transit[i] = shallow_copy(element, at(i)[0], Settle::later);
  }
  for (std::size_t i = 0; i != size(); ++i) {
    if (moves(i)) assign(element, in_transit[i].get(), at(std::get<std::size_t>(sources[i]))[0]);
  }
  for (std::size_t i = 0; i != size(); ++i) {
    if (moves(i)) assign(element, at(i)[0], in_transit[i].get());
    if (const auto* added = std::get_if<Element>(&sources[i]))
      assign(element, at(i)[0], (*added)[0]);
  }
}

}  // namespace ironpickle::python
