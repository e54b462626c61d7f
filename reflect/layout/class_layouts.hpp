// Reads the layouts that a module has of its classes (ironpickle/reflect/layout.hpp).
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ironpickle/reflect/layout.hpp"

namespace ironpickle::internal {

/// A base, a field, a virtual function or an enumerator.
struct ClassPart {
  std::string_view name;
  /// As spelling.hpp writes it. For an enumerator, its value.
  std::string_view type;
  /// Each ends with a newline.
  std::string_view earlier_names;
  /// A field's offset, or a virtual function's slot.
  std::uint64_t place = 0;
  /// A virtual function that only `method` names, so the name need not be its own.
  bool is_method = false;
};

/// It refers to the bytes that it was read from.
struct ClassLayout {
  std::string_view cpp_name;
  /// Empty if it has no declaration.
  std::string_view name;
  /// Zero if the class is incomplete, and nothing else is known.
  std::uint64_t size = 0;
  std::uint64_t alignment = 0;
  std::uint64_t members = 0;
  bool is_trivial = false;
  bool is_interface = false;
  /// The length of its vtable, unless it is final.
  std::optional<std::uint64_t> slots;
  std::vector<ClassPart> bases;
  std::vector<ClassPart> fields;
  std::vector<ClassPart> virtuals;
  std::vector<ClassPart> enumerators;
  /// Only for a module that is running.
  const std::type_info* cpp_type = nullptr;

  std::string label() const { return std::string(name.empty() ? cpp_name : name); }
};

/// A stretch of a spelled type, and the class that it refers to next.
struct SpelledPiece {
  std::string_view text;
  /// Null at the end of the type.
  const ClassLayout* target = nullptr;
  bool by_value = false;
};

/// Classes of one module, which refer to each other.
class ClassLayouts {
 public:
  ClassLayouts() = default;
  /// A class of a running module, with all that it reaches.
  explicit ClassLayouts(const abi::LayoutRecord& root);

  /// Adds those in a segment of a library's file, which may be hostile and must outlive this.
  /// `address` is where the file puts the segment. Throws CorruptError, with `label` for the file.
  void add_segment(std::string_view bytes, std::uint64_t address, const std::string& label);

  const std::map<std::uint64_t, ClassLayout>& all() const { return classes_; }
  const ClassLayout& root() const { return classes_.at(root_); }

  std::vector<SpelledPiece> pieces_of(std::string_view type) const;
  /// For an error: the type with the classes' names.
  std::string show(std::string_view type) const;

 private:
  /// Returns the layout's size, or zero if it is damaged.
  std::size_t add(std::string_view bytes, const std::type_info* cpp_type);

  std::map<std::uint64_t, ClassLayout> classes_;
  std::uint64_t root_ = 0;
};

}  // namespace ironpickle::internal
