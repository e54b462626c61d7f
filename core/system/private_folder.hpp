// Decides whether a folder is safe to load code from: whether only this user, or root, can change
// it.
//
// Whoever can write to a folder above it can put another in its place, so all of those count. One
// that the mode opens to others is still safe in three cases:
//
// - It is sticky, as /tmp is, so nobody can rename what is ours.
// - It is open only to the user's private group, which has no other member. That is what a umask of
//   002 is meant for.
// - It is no more open than this process's umask makes any folder, and lies inside one that nobody
//   else can enter. A folder that was opened further was opened on purpose, perhaps for a container
//   that mounts it.
#pragma once

#include <filesystem>
#include <string>

namespace ironpickle::internal {

/// Closes an existing folder to everybody else, unless they could have changed it already. The path
/// must be canonical. Returns nothing if it is now private, and otherwise the cause and the remedy.
std::string make_private(const std::filesystem::path& folder);

}  // namespace ironpickle::internal
