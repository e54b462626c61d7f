#include "reflect/layout/class_layouts.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

#include "ironpickle/reflect/error.hpp"

namespace ironpickle::internal {
namespace {

using abi::layout_place_size;
using abi::LayoutHeader;

template <class T>
T number_at(std::string_view bytes, std::size_t offset) {
  T number;
  std::memcpy(&number, bytes.data() + offset, sizeof(T));
  return number;
}

/// The lowest bit says that a member function is virtual: that of the pointer's first word on
/// x86-64, and that of its second on ARM. The first word then has the slot's offset.
std::optional<std::uint64_t> slot_in(std::string_view place) {
  const auto first = number_at<std::uint64_t>(place, 0);
  if (((first | number_at<std::uint64_t>(place, 8)) & 1U) == 0) return std::nullopt;
  return first / sizeof(void*);
}

/// Takes the text up to the next zero.
bool take_word(std::string_view& text, std::string_view& word) {
  const std::size_t end = text.find('\0');
  if (end == std::string_view::npos) return false;
  word = text.substr(0, end);
  text.remove_prefix(end + 1);
  return true;
}

bool read_part(std::string_view& text, std::string_view place, ClassLayout& layout) {
  ClassPart part;
  if (!take_word(text, part.name) || !take_word(text, part.type) ||
      !take_word(text, part.earlier_names))
    return false;
  if (part.name.empty()) return true;
  const char letter = part.name.front();
  part.name.remove_prefix(1);
  if (letter == 'b') {
    layout.bases.push_back(part);
  } else if (letter == 'e') {
    layout.enumerators.push_back(part);
  } else if (letter == 'f') {
    part.place = number_at<std::uint64_t>(place, 0);
    layout.fields.push_back(part);
  } else if (const auto slot = slot_in(place); slot && (letter == 'v' || letter == 'm')) {
    part.place = *slot;
    part.is_method = letter == 'm';
    if (!part.is_method || std::ranges::count(layout.virtuals, *slot, &ClassPart::place) == 0)
      layout.virtuals.push_back(part);
  }
  return true;
}

}  // namespace

ClassLayouts::ClassLayouts(const abi::LayoutRecord& root) : root_(root.header->id) {
  std::set<const abi::LayoutRecord*> seen{&root};
  for (std::vector open{&root}; !open.empty();) {
    const abi::LayoutRecord& record = *open.back();
    open.pop_back();
    const LayoutHeader& header = *record.header;
    add({reinterpret_cast<const char*>(&header),
         sizeof(header) + (header.place_count * layout_place_size) + header.text_size},
        record.cpp_type);
    for (const abi::LayoutOf reached : record.reached) {
      if (seen.insert(&reached()).second) open.push_back(&reached());
    }
  }
}

void ClassLayouts::add_segment(std::string_view bytes, std::uint64_t address,
                               const std::string& label) {
  static constexpr LayoutHeader blank;
  const std::string_view marker(blank.marker.data(), blank.marker.size());
  for (std::size_t at = bytes.find(marker); at != std::string_view::npos;) {
    const bool is_aligned = (address + at) % alignof(LayoutHeader) == 0;
    const std::size_t size = is_aligned ? add(bytes.substr(at), nullptr) : 1;
    if (size == 0) {
      throw CorruptError(label +
                         " is damaged: the layout of one of its classes is cut short. Build it "
                         "again, or get a whole copy.");
    }
    at = bytes.find(marker, at + size);
  }
}

std::size_t ClassLayouts::add(std::string_view bytes, const std::type_info* cpp_type) {
  if (bytes.size() < sizeof(LayoutHeader)) return 0;
  const std::size_t places_size =
      layout_place_size * number_at<std::uint32_t>(bytes, offsetof(LayoutHeader, place_count));
  const std::size_t text_size = number_at<std::uint32_t>(bytes, offsetof(LayoutHeader, text_size));
  const std::size_t size = sizeof(LayoutHeader) + places_size + text_size;
  if (places_size == 0 || size > bytes.size()) return 0;
  std::string_view places = bytes.substr(sizeof(LayoutHeader), places_size);
  std::string_view text = bytes.substr(size - text_size, text_size);

  ClassLayout layout;
  layout.size = number_at<std::uint64_t>(bytes, offsetof(LayoutHeader, size));
  layout.alignment = number_at<std::uint32_t>(bytes, offsetof(LayoutHeader, alignment));
  layout.members = number_at<std::uint16_t>(bytes, offsetof(LayoutHeader, members));
  layout.is_trivial = bytes[offsetof(LayoutHeader, is_trivial)] != 0;
  layout.is_interface = bytes[offsetof(LayoutHeader, is_interface)] != 0;
  layout.slots = slot_in(places);
  layout.cpp_type = cpp_type;
  if (!take_word(text, layout.cpp_name) || !take_word(text, layout.name)) return 0;
  while (places.remove_prefix(layout_place_size), !places.empty()) {
    if (!read_part(text, places, layout)) return 0;
  }

  // Of the layouts that different files of the module have written, the fullest counts.
  ClassLayout& known = classes_[number_at<std::uint64_t>(bytes, offsetof(LayoutHeader, id))];
  if (known.size == 0 || (known.name.empty() && !layout.name.empty())) known = std::move(layout);
  return size;
}

std::vector<SpelledPiece> ClassLayouts::pieces_of(std::string_view type) const {
  static const auto& unknown = *new ClassLayout();
  std::vector<SpelledPiece> pieces;
  for (std::size_t open = 0; (open = type.find_first_of("{[")) != std::string_view::npos;) {
    const std::size_t close = type.find_first_of("}]", open);
    if (close == std::string_view::npos) break;
    std::uint64_t id = 0;
    std::from_chars(&type[open + 1], &type[close], id, 16);
    const auto found = classes_.find(id);
    pieces.push_back({type.substr(0, open), found != classes_.end() ? &found->second : &unknown,
                      type[open] == '['});
    type.remove_prefix(close + 1);
  }
  pieces.push_back({type});
  return pieces;
}

std::string ClassLayouts::show(std::string_view type) const {
  constexpr std::size_t longest = 400;
  std::string shown;
  for (const SpelledPiece& piece : pieces_of(type)) {
    shown += piece.text;
    if (piece.target != nullptr) shown += piece.target->cpp_name;
    if (shown.size() > longest) return shown.substr(0, longest) + "...";
  }
  return shown;
}

}  // namespace ironpickle::internal
