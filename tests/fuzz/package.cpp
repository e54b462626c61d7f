// The two forms in which a plugin travels.
#include "plugins/package.hpp"

#include "tests/fuzz/target.hpp"

using ironpickle::internal::Package;
using ironpickle::internal::PackageReference;

std::vector<std::string> seeds() {
  return {
      Package{{{"libbase.so", "blake2b:00"}}, {{"", "main"}, {"libhelper.so", "helper"}}}.encode(),
      Package{{},
              {{"", "main"},
               {"liba.so", "a", "", true},
               {"liba.so", "fast", "glibc-hwcaps/x86-64-v3", true},
               {"liba.so.1", "a"}}}
          .encode(),
      Package{{}, {{"", "main"}, {"liba.so", "a"}, {"", "other"}, {"liba.so", "a"}}}.encode(),
      PackageReference{"/plugins/libdemo.so", {}, {}, {}, {"avx2/libdemo.so"}}.encode(),
      PackageReference{"/plugins/libdemo.so", {}, {}, {"libblas.so.3"}}.encode(),
      PackageReference{"/plugins/libdemo.so", {"libz.so.1"}, {"libbig.so"}}.encode()};
}

void parse(std::string_view input) {
  const auto normalise = [](std::string_view bytes) {
    return PackageReference::is_one(bytes) ? PackageReference::parse(bytes).encode()
                                           : Package::parse(bytes).encode();
  };
  const std::string once = normalise(input);
  if (normalise(once) != once) std::abort();
  if (PackageReference::is_one(input)) return;
  for (const Package& build : Package::parse(input).builds()) {
    if (Package::parse(build.encode()).builds().size() != 1) std::abort();
  }
}
