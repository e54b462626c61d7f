// Questions about the executable or shared library that holds an address. Specific to ELF.
#pragma once

#include <string>
#include <string_view>

namespace ironpickle::internal {

/// The same for any two addresses in one image. Null for an address in none.
const void* image_of(const void* address);

std::string image_path(const void* address);

/// The name that IRONPICKLE_PLUGIN gives a shared library, or an empty one. It lies in the image.
std::string_view plugin_name_at(const void* address);

/// Whether the image that the dynamic loader knows by this path has such a name.
bool is_plugin_loaded_as(std::string_view path);

/// Makes `dlclose` leave the image in place, because the registry points into it.
void keep_loaded(const void* address);

/// "BUILD+OFFSET": a name for the address that is equal in every process that runs the same build
/// of the image, and in no other.
std::string place_in_build(const void* address);

}  // namespace ironpickle::internal
