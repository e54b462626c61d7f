#include "plugins/package.hpp"

#include "core/system/digest.hpp"
#include "reflect/byte_string.hpp"

namespace ironpickle::internal {
namespace {

constexpr char by_value = 'V';
constexpr char by_reference = 'R';

}  // namespace

Package Package::parse(std::string_view bytes) {
  Parser in(bytes, "a plugin's package");
  in.require(in.take(1)[0] == by_value);
  Package package;
  for (std::size_t count = in.count(); count != 0; --count)
    package.dependencies.push_back({in.counted(), in.counted()});
  while (!in.done()) package.libraries.push_back({in.counted(), in.counted()});
  in.require(!package.libraries.empty());
  return package;
}

std::string Package::encode() const {
  std::string bytes(1, by_value);
  append_varint(bytes, dependencies.size());
  for (const Dependency& dependency : dependencies) {
    append_counted(bytes, dependency.name);
    append_counted(bytes, dependency.digest);
  }
  for (const Library& library : libraries) {
    append_counted(bytes, library.name);
    append_counted(bytes, library.bytes);
  }
  return bytes;
}

bool PackageReference::is_one(std::string_view bytes) { return bytes.starts_with(by_reference); }

PackageReference PackageReference::parse(std::string_view bytes) {
  Parser in(bytes.substr(1), "a reference to a plugin");
  PackageReference reference{std::string(in.counted()), {}, {}};
  for (auto* names : {&reference.carry, &reference.leave}) {
    for (std::size_t count = in.count(); count != 0; --count) names->emplace_back(in.counted());
  }
  in.require(in.done());
  return reference;
}

std::string PackageReference::encode() const {
  std::string bytes(1, by_reference);
  append_counted(bytes, path);
  for (const auto* names : {&carry, &leave}) {
    append_varint(bytes, names->size());
    for (const std::string& name : *names) append_counted(bytes, name);
  }
  return bytes;
}

std::string digest_of(std::string_view bytes) { return digest_text(hash_of(as_bytes(bytes))); }

}  // namespace ironpickle::internal
