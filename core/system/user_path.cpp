#include "core/system/user_path.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <vector>

#include "ironpickle/reflect/error.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

/// Of this process's user if the name is empty. Empty if it is not known.
std::string home_of(const std::string& user) {
  if (const char* home = secure_getenv("HOME"); user.empty() && home != nullptr && *home != '\0')
    return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> text(std::size_t{1} << 16U);
  user.empty() ? getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found)
               : getpwnam_r(user.c_str(), &entry, text.data(), text.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

/// Whether a path's first step is like "s3:", or fsspec's "cache::s3:". What follows is not looked
/// at, since Python's `Path` turns "s3://bucket" into "s3:/bucket".
bool is_scheme(std::string_view step) {
  return step.ends_with(':') && std::isalpha(static_cast<unsigned char>(step[0])) != 0 &&
         std::ranges::all_of(step, [](unsigned char one) {
           return std::isalnum(one) != 0 ||
                  std::string_view("+-._:").find(static_cast<char>(one)) != std::string::npos;
         });
}

}  // namespace

template <class Failure>
std::filesystem::path user_path(const std::filesystem::path& path) {
  const std::string& text = path.native();
  const std::string first = text.substr(0, text.find('/'));
  if (first != text && is_scheme(first)) {
    // The rest of a URL may hold a password.
    throw Failure("cannot use the URL " + quote(first + "//...") +
                  ": this takes only a local path. Python's save, open, restore and parameter "
                  "functions take a URL for one file, as a str. For a folder that has this name, "
                  "pass its absolute path.");
  }
  if (!first.starts_with('~')) return path;
  const std::string home = home_of(first.substr(1));
  if (!home.empty()) return home + text.substr(first.size());
  if (first == text && first != "~") return path;  // A file's name, such as "~draft.ipk".
  throw Failure("cannot find the home folder " + quote(first) +
                ". Pass an absolute path, or for your own set HOME.");
}

template std::filesystem::path user_path<SaveError>(const std::filesystem::path&);
template std::filesystem::path user_path<LoadError>(const std::filesystem::path&);

}  // namespace ironpickle::internal
