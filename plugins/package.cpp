#include "plugins/package.hpp"

#include <algorithm>
#include <map>

#include "core/system/digest.hpp"
#include "reflect/text/byte_string.hpp"

namespace ironpickle::internal {
namespace {

constexpr char by_value = 'V';
/// Only for a package that needs it, so that every other keeps its digest.
constexpr char by_value_with_details = 'X';
constexpr char by_reference = 'R';

/// Whether the path stays inside the folder that it is added to.
bool is_subfolder(std::string_view path) {
  return !path.starts_with('/') && path.find("..") == std::string_view::npos &&
         path.find('\0') == std::string_view::npos;
}

void read_names(Parser& in, std::vector<std::string>& names) {
  for (std::size_t count = in.count(); count != 0; --count) names.emplace_back(in.counted());
}

void append_names(std::string& bytes, const std::vector<std::string>& names) {
  append_varint(bytes, names.size());
  for (const std::string& name : names) append_counted(bytes, name);
}

}  // namespace

Package Package::parse(std::string_view bytes) {
  Parser in(bytes, "a plugin's package");
  const char form = in.take(1)[0];
  in.require(form == by_value || form == by_value_with_details);
  Package package;
  for (std::size_t count = in.count(); count != 0; --count)
    package.dependencies.push_back({in.counted(), in.counted()});
  while (!in.done()) {
    Library library{in.counted(), ""};
    std::uint64_t repeats = 0;
    if (form == by_value_with_details) {
      library.subfolder = in.counted();
      const std::uint64_t flags = in.varint();
      repeats = in.varint();
      in.require(is_subfolder(library.subfolder) && flags <= 1 &&
                 repeats <= package.libraries.size());
      library.shared = flags == 1;
    }
    library.bytes = repeats != 0 ? package.libraries[repeats - 1].bytes : in.counted();
    package.libraries.push_back(library);
  }
  in.require(!package.libraries.empty() &&
             std::ranges::count(package.libraries, "", &Library::name) <= most_builds);
  return package;
}

std::string Package::encode() const {
  const bool has_details = std::ranges::any_of(libraries, [&](const Library& library) {
    return library.shared || !library.subfolder.empty() ||
           (&library != libraries.data() &&
            (library.name.empty() || library.bytes == libraries[0].bytes));
  });
  std::string bytes(1, has_details ? by_value_with_details : by_value);
  append_varint(bytes, dependencies.size());
  for (const Dependency& dependency : dependencies) {
    append_counted(bytes, dependency.name);
    append_counted(bytes, dependency.digest);
  }
  std::map<std::string_view, std::size_t> first_rows;
  for (std::size_t row = 0; row != libraries.size(); ++row) {
    const Library& library = libraries[row];
    append_counted(bytes, library.name);
    if (has_details) {
      const auto [first, is_new] = first_rows.emplace(library.bytes, row);
      append_counted(bytes, library.subfolder);
      append_varint(bytes, library.shared ? 1 : 0);
      append_varint(bytes, is_new ? 0 : first->second + 1);
      if (!is_new) continue;
    }
    append_counted(bytes, library.bytes);
  }
  return bytes;
}

std::vector<Package> Package::builds() const {
  std::vector<Package> all;
  for (const Library& library : libraries) {
    if (all.empty() || library.name.empty()) all.push_back({dependencies, {}});
    all.back().libraries.push_back(library);
  }
  return all;
}

std::string name_for_user(std::string_view name, std::string_view user) {
  return (std::string(name) + '\0').append(user);
}

std::string_view linked_name(std::string_view name) { return name.substr(0, name.find('\0')); }

bool PackageReference::is_one(std::string_view bytes) { return bytes.starts_with(by_reference); }

PackageReference PackageReference::parse(std::string_view bytes) {
  Parser in(bytes.substr(1), "a reference to a plugin");
  PackageReference reference{std::string(in.counted()), {}, {}};
  read_names(in, reference.carry);
  read_names(in, reference.leave);
  if (!in.done()) read_names(in, reference.share);
  if (!in.done()) read_names(in, reference.builds);
  in.require(in.done());
  return reference;
}

std::string PackageReference::encode() const {
  std::string bytes(1, by_reference);
  append_counted(bytes, path);
  append_names(bytes, carry);
  append_names(bytes, leave);
  if (!share.empty() || !builds.empty()) append_names(bytes, share);
  if (!builds.empty()) append_names(bytes, builds);
  return bytes;
}

std::string digest_of(std::string_view bytes) { return digest_text(hash_of(as_bytes(bytes))); }

}  // namespace ironpickle::internal
