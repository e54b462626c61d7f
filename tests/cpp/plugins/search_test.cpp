// What the dynamic loader is asked, on whichever architecture runs the tests, and packages' bytes.
#include "plugins/search.hpp"

#include <dlfcn.h>

#include <fstream>

#include "core/system/file.hpp"
#include "plugins/kept_package.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace {

using LibrarySearch = Scratch;

TEST_F(LibrarySearch, FindsTheSystemsLibraryForThisArchitecture) {
  const auto found = ip::internal::LibrarySearch().find_in_system("libm.so.6");
  const std::string bytes = ip::internal::read_file(found.value().file);
  EXPECT_EQ(ip::internal::ElfFile(bytes, "libm").string(DT_SONAME), "libm.so.6");
  EXPECT_FALSE(ip::internal::LibrarySearch().find_in_system("libnone.so"));
}

TEST_F(LibrarySearch, GivesEachTokenTheMeaningThatDlopenGivesIt) {
  const std::string path = folder / "$LIB/${PLATFORM}/libfound.so";
  const std::filesystem::path expanded = ip::internal::LibrarySearch().expand(path, "");
  ASSERT_EQ(expanded.string().find('$'), std::string::npos);
  std::filesystem::create_directories(expanded.parent_path());
  std::ofstream(expanded) << "damaged";
  ASSERT_EQ(dlopen(path.c_str(), RTLD_LAZY), nullptr);
  EXPECT_THAT(dlerror(), testing::StartsWith(expanded));  // NOLINT(concurrency-mt-unsafe)
}

TEST_F(LibrarySearch, TakesNoSubfolderThatSuitsNoCpu) {
  EXPECT_EQ(ip::internal::ask_preferred_subfolder({"glibc-hwcaps/none", "other"}), std::nullopt);
}

TEST(Package, HasTheReleasedBytesUnlessItNeedsMore) {
  using namespace std::string_literals;
  ip::internal::Package package{{}, {{"", "main"}, {"a", "same"}, {"b", "same"}}};
  EXPECT_EQ(package.encode(), "V\0\0\4main\1a\4same\1b\4same"s);
  package.libraries[1].shared = true;
  const std::string bytes = package.encode();
  EXPECT_EQ(bytes, "X\0\0\0\0\0\4main\1a\0\1\0\4same\1b\0\0\2"s);

  const ip::internal::KeptPackage kept(bytes);
  const ip::internal::KeptPackage other("V\0\0\5other\1c\4same"s);
  EXPECT_EQ(kept.contents().encode(), bytes);
  EXPECT_EQ(static_cast<const void*>(kept.contents().libraries[2].bytes.data()),
            other.contents().libraries[1].bytes.data());
}

TEST(Package, BeginsAnotherBuildAtEachRowWithNoNameAndHoldsAtMost64) {
  using ip::internal::Package;
  Package package{{}, {{"", "one"}, {"a", "first"}, {"", "two"}, {"a", "second"}}};
  const std::string bytes = package.encode();
  const std::vector<Package> builds = Package::parse(bytes).builds();
  ASSERT_EQ(builds.size(), 2);
  EXPECT_EQ(builds[1].encode(), (Package{{}, {{"", "two"}, {"a", "second"}}}.encode()));

  package.libraries.resize(2 + 64, {"", "more"});
  EXPECT_EQ(Package::parse(package.encode()).libraries.size(), 2 + 64);
  package.libraries.push_back({"", "more"});
  EXPECT_THROW(Package::parse(package.encode()), ip::CorruptError);
}

TEST(Package, RefusesALaterRowAnUnknownFlagAndASubfolderThatLeadsOut) {
  using namespace std::string_literals;
  for (const std::string& row : {"\1a\0\0\2"s, "\1a\0\2\1"s, "\1a\2..\0\1"s, "\1a\1/\0\1"s})
    EXPECT_THROW(ip::internal::Package::parse("X\0\0\0\0\0\1m"s + row), ip::CorruptError);
}

}  // namespace
