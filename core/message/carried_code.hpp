// All that core knows about plugins: each is an opaque package of bytes, with a name and a digest.
// plugins/carrier.cpp defines these functions.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ironpickle/messages/load_options.hpp"
#include "reflect/registry.hpp"

namespace ironpickle::internal {

struct CarriedCode {
  std::string_view name;
  std::string_view digest;
  /// Empty if the receiver is known to have the plugin.
  std::string_view package;
};

/// What a receiver needs in order to load the module, in pieces that are to be joined. They stay
/// valid for the life of the process.
std::vector<std::string_view> package_of(const Module& module);

/// For a type that is in no module, so that a message has only its name. Throws SaveError if it is
/// from a plugin that the host has opened with its own `dlopen`, which no receiver would have.
void require_linked(const TypeEntry& type);

/// For an error: one line for each plugin that the options do not trust. Empty if they trust all.
std::string untrusted_among(std::span<const CarriedCode> code, const LoadOptions& options);

/// The module for each entry, loading those that are new. Entries follow those that they need.
/// Runs nothing until all of them have been found trusted, whole and compatible.
std::vector<const Module*> admit(std::span<const CarriedCode> carried, const LoadOptions& options);

}  // namespace ironpickle::internal
