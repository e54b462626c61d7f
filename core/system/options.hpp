// Options structs, as callers that were compiled against other releases pass them.
//
// Each struct begins with `record_size`, its size in the caller's release, and grows only at its
// end. So an exported function must not copy one, or read a member, until it has done this:
//
//   if (is_of_another_release(options)) return load_plugin(path, upgraded(options));
//
// The first member that a release adds is `alignas(8)`, which is the alignment of each struct. It
// then lies past the earlier size, and never in what was padding, where an old caller has garbage.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "ironpickle/messages/parameters.hpp"

namespace ironpickle::internal {

template <class Options>
bool is_of_another_release(const Options& options) {
  static_assert(alignof(Options) == 8);
  return options.record_size != sizeof(Options);
}

template <class Options, class... Members>
concept HasOnly = requires(Members... members) { Options{0U, members...}; } &&
                  !requires(Members... members) { Options{0U, members..., {}}; };

/// The caller's value for each member that it has, and the default for the others. Every caller has
/// `first_size` bytes, the size in the struct's first release. Throws IncompatibleError if it has
/// more than we do, since ignoring an option could give a wrong result.
template <class Options, class... Members>
Options upgraded_members(const Options& given, std::uint32_t first_size,
                         Members Options::*... members) {
  static_assert(HasOnly<Options, Members...>, "list every member but record_size, in order");
  if (given.record_size > sizeof(Options)) {
    throw IncompatibleError(
        "the caller's options have " + std::to_string(given.record_size) +
        " bytes, and this library knows " + std::to_string(sizeof(Options)) +
        ". Upgrade ironpickle, or compile the caller with this library's headers and without "
        "_GLIBCXX_DEBUG.");
  }
  Options options;
  const auto take = [&](auto member) {
    const std::ptrdiff_t offset = reinterpret_cast<const std::byte*>(&(options.*member)) -
                                  reinterpret_cast<const std::byte*>(&options);
    if (offset < std::max(given.record_size, first_size)) options.*member = given.*member;
  };
  (take(members), ...);
  return options;
}

inline LoadOptions upgraded(const LoadOptions& given) {
  using L = LoadOptions;
  return upgraded_members(given, 72, &L::trust, &L::prefer_local_plugins, &L::max_depth,
                          &L::max_objects, &L::max_memory, &L::mmap);
}

inline SaveOptions upgraded(const SaveOptions& given) {
  return upgraded_members(given, 56, &SaveOptions::sign, &SaveOptions::overwrite);
}

inline OpenOptions upgraded(const OpenOptions& given) {
  return upgraded_members(given, 8, &OpenOptions::mmap);
}

inline ParameterOptions upgraded(const ParameterOptions& given) {
  using P = ParameterOptions;
  return upgraded_members(given, 72, &P::only, &P::prefix, &P::dtype, &P::separate, &P::mmap);
}

}  // namespace ironpickle::internal
