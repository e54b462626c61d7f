#include <atomic>
#include <bitset>
#include <boost/container/flat_set.hpp>
#include <boost/container/small_vector.hpp>
#include <fstream>
#include <future>
#include <mutex>
#include <random>
#include <valarray>

#include "tests/cpp/support/expect.hpp"

namespace standard_types {

struct Worker {
  std::atomic<int> done = 0;
  std::atomic_flag stopped;
  std::mt19937 random;
  std::bitset<71> seen;
  std::error_code status;
  std::exception_ptr failure;
  std::normal_distribution<double> noise{1, 0.1};
  std::valarray<int> sums;
  std::once_flag started, finished;
  std::unique_ptr<std::mutex> lock;
};

struct Seeded : std::mt19937 {
  int first_seed = 0;
};

struct Category : std::error_category {
  const char* name() const noexcept override { return "ours"; }
  std::string message(int /*code*/) const override { return "text"; }
};

struct Jammed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace standard_types

IRONPICKLE_FIELDS(standard_types::Worker, done, stopped, random, seen, status, failure, noise, sums,
                  started, finished, lock);

namespace standard_types {
namespace {

static_assert(!ip::detail::storable<Seeded>(), "it would lose its own member");

TEST(StandardTypes, TheyAreFieldsLikeAnyOther) {
  const auto saved = std::make_shared<Worker>();
  saved->done = 3;
  saved->stopped.test_and_set();
  saved->random.discard(700);
  saved->seen.set(70).set(1);
  saved->status = std::make_error_code(std::errc::timed_out);
  saved->noise(saved->random);  // It makes two numbers, and keeps one.
  saved->sums = {4, 5};
  std::call_once(saved->started, [] {});
  saved->lock = std::make_unique<std::mutex>();
  const std::scoped_lock held(*saved->lock);
  const auto loaded = round_trip(saved);
  EXPECT_EQ(loaded->noise(loaded->random), saved->noise(saved->random));
  EXPECT_THAT(std::vector(begin(loaded->sums), end(loaded->sums)), testing::ElementsAre(4, 5));
  std::string ran;
  std::call_once(loaded->started, [&] { ran += "started"; });
  std::call_once(loaded->finished, [&] { ran += "finished"; });
  EXPECT_EQ(ran, "finished");
  EXPECT_TRUE(std::unique_lock(*loaded->lock, std::try_to_lock).owns_lock());
  EXPECT_EQ(loaded->done, 3);
  EXPECT_TRUE(loaded->stopped.test());
  EXPECT_EQ(loaded->random(), saved->random());
  EXPECT_EQ(loaded->seen, saved->seen);
  EXPECT_EQ(loaded->status, std::errc::timed_out);
  EXPECT_FALSE(loaded->failure);
}

TEST(StandardTypes, BoostsContainersAreStoredAsTheStandardOnes) {
  using Sets = boost::container::small_vector<boost::container::flat_set<int>, 1>;
  const Sets sets{{1, 2}, {3}};
  EXPECT_EQ(round_trip(sets), sets);
  EXPECT_EQ(reload_as<Sets>(std::vector<std::set<int>>{{1, 2}, {3}}), sets);
}

TEST(StandardTypes, ADistributionThatWouldNotArriveIsRefused) {
  using Uniform = std::uniform_real_distribution<double>;
  const Uniform endless(0, std::numeric_limits<double>::infinity());
  expect_error<ip::SaveError>([&] { ip::dumps(endless); }, {"not finite"});
  expect_error<ip::LoadError>([] { reload_as<Uniform>(std::string("1 x")); }, {"distribution"});
}

TEST(StandardTypes, TheirStoredFormsAreFixed) {
  EXPECT_EQ(reload_as<std::uniform_int_distribution<>>(std::string("1 6")).b(), 6);
  EXPECT_EQ(reload_as<std::valarray<int>>(std::vector{4, 5}).sum(), 9);
  EXPECT_EQ(reload_as<std::minstd_rand>(std::string("42")), std::minstd_rand(42));
  EXPECT_EQ(reload_as<std::bitset<71>>(std::string("110")), 6);
  EXPECT_EQ(reload_as<std::error_code>(std::pair(std::string("system"), 2)),
            std::error_code(2, std::system_category()));
  const std::map<std::string, std::string> fields{{"type", "std::out_of_range"}, {"what", "far"}};
  expect_error<std::out_of_range>(
      [&] { std::rethrow_exception(reload_as<std::exception_ptr>(fields)); }, {"far"});
}

template <class Engine>
void expect_it_goes_on_and_refuses_a_wrong_index() {
  Engine engine;
  engine.discard(100);
  EXPECT_EQ(round_trip(engine), engine);
  auto state = reload_as<std::string>(engine);
  state.replace(state.rfind(' ') + 1, std::string::npos, "4000000000");
  expect_error<ip::LoadError>([&] { reload_as<Engine>(state); }, {"random engine"});
}

TEST(StandardTypes, AStateThatNoEngineCouldReachIsRefused) {
  expect_it_goes_on_and_refuses_a_wrong_index<std::knuth_b>();
  expect_it_goes_on_and_refuses_a_wrong_index<std::ranlux24_base>();
  expect_error<ip::LoadError>([] { reload_as<std::mt19937>(std::mt19937_64()); },
                              {"random engine"});
  expect_error<ip::LoadError>([] { reload_as<std::minstd_rand>(std::string("0")); },
                              {"random engine"});
  expect_error<ip::LoadError>([] { reload_as<std::bitset<71>>(std::string(72, '1')); },
                              {"71 binary digits"});
}

TEST(StandardTypes, AUsersErrorCategoryIsFoundInTheLoadsContext) {
  static const Category category;
  const ip::Bytes bytes = ip::dumps(std::error_code(4, category));
  expect_error<ip::LoadError>([&] { EXPECT_TRUE(ip::loads<std::error_code>(bytes)); },
                              {"'ours'", "UserData"});
  const ip::UserData given(static_cast<const std::error_category&>(category));
  EXPECT_EQ(ip::loads<std::error_code>(bytes), std::error_code(4, category));
}

/// Twice, since a receiver may send it on.
template <class Exception>
void expect_it_arrives(const std::function<void()>& fail,
                       const std::function<void(const Exception&)>& check = {}) {
  try {
    fail();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Exception& original) {
    try {
      std::rethrow_exception(round_trip(round_trip(std::current_exception())));
    } catch (const Exception& arrived) {
      EXPECT_STREQ(arrived.what(), original.what());
      if (check) check(arrived);
    }
  }
}

TEST(StandardTypes, AnExceptionKeepsItsClassItsMessageAndItsCode) {
  expect_it_arrives<std::invalid_argument>([] { throw std::invalid_argument("odd"); });
  expect_it_arrives<ip::LoadError>([] { ip::load<int>(-1); });
  expect_it_arrives<std::ios_base::failure>(
      [] { std::ifstream("").exceptions(std::ios::failbit); });
  expect_it_arrives<std::future_error>(
      [] { throw std::future_error(std::future_errc::no_state); },
      [](const auto& error) { EXPECT_EQ(error.code(), std::future_errc::no_state); });
  expect_it_arrives<std::filesystem::filesystem_error>(
      [] { static_cast<void>(std::filesystem::file_size("no such file")); },
      [](const auto& error) {
        EXPECT_EQ(error.code(), std::errc::no_such_file_or_directory);
        EXPECT_EQ(error.path1(), "no such file");
      });
}

TEST(StandardTypes, AnExceptionThatWouldArriveAsItsBaseIsRefused) {
  expect_error<ip::SaveError>([] { ip::dumps(std::make_exception_ptr(Jammed("stuck"))); },
                              {"Jammed", "make_exception_ptr"});
  expect_error<ip::SaveError>([] { ip::dumps(std::make_exception_ptr(3)); }, {"no std::exception"});
}

}  // namespace
}  // namespace standard_types
