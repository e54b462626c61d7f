// Writes values that a processor could get wrong, or checks those that another has written:
//
//   traveller write|check|write-precise|check-precise FOLDER
//   traveller plugin LIBRARY
#include <cereal/types/vector.hpp>
#include <iostream>
#include <ironpickle/ironpickle.hpp>
#include <numeric>

namespace ip = ironpickle;

enum class Accent : char { plain = 'e', acute = '\xE9' };
IRONPICKLE_TYPE(Accent, "Accent", value("plain", Accent::plain), value("acute", Accent::acute));

struct Opaque {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(letter, one, many);
  }
  bool operator==(const Opaque&) const = default;

  char letter = 0;
  long double one = 0;
  std::vector<long double> many;
};

struct Values {
  bool operator==(const Values&) const = default;

  std::vector<char> letters;
  std::set<char> sorted;
  std::vector<std::variant<char, int, wchar_t, unsigned>> alternatives;
  std::vector<Accent> accents;
  std::wstring wide;
  std::vector<long double> numbers;
  std::complex<long double> complex;
  std::unordered_map<std::string, std::size_t> counts;
  Opaque opaque;
};
IRONPICKLE_FIELDS(Values, letters, sorted, alternatives, accents, wide, numbers, complex, counts,
                  opaque);

namespace {

Values values() {
  const std::vector<long double> numbers{0,          -1 - 0x1p-63L, 0x1p-16445L,
                                         0x1p16383L, -0x1p-16382L,  HUGE_VALL};
  return {{'a', '\xE9', '\x80', '\xFF'},
          {'a', '\xE9', '\x01'},
          {'\xE9', -23, L'\U0001F952', 233U},
          {Accent::acute, Accent::plain, static_cast<Accent>('\xF0')},
          L"gürk \U0001F952",
          numbers,
          {0x1.8p-16000L, 3},
          {{"one", 1}, {"all", SIZE_MAX}},
          {'\xE9', numbers[1], numbers}};
}

/// Several checksummed blocks of it, and a view that must be copied by strides.
ip::Tensor weights() {
  ip::Tensor all = ip::Tensor::zeros({1024, 1024});
  std::iota(all.values<float>().begin(), all.values<float>().end(), -500000.25F);
  return all.slice(1, 3, 1000).transpose(0, 1);
}

bool same(const ip::Tensor& first, const ip::Tensor& second) {
  const ip::Tensor one = first.contiguous();
  const ip::Tensor other = second.contiguous();
  return one.shape() == other.shape() &&
         std::ranges::equal(one.values<float>(), other.values<float>());
}

void write(const std::filesystem::path& folder) {
  std::cout << ip::generate_key(folder / "key");
  ip::save(values(), folder / "values.ipk", {.sign = folder / "key"});
  ip::save(weights(), folder / "weights.ipk");
  ip::save_parameters({{"w", weights()}}, folder / "rounded.ipk", {.dtype = ip::DType::bfloat16});
}

bool check(const std::filesystem::path& folder) {
  std::cout << ip::open(folder / "values.ipk").signer();
  return ip::restore<Values>(folder / "values.ipk") == values() &&
         same(ip::restore<ip::Tensor>(folder / "weights.ipk"), weights());
}

}  // namespace

int main(int /*count*/, char** arguments) try {
  const std::string_view command = arguments[1];
  const std::filesystem::path path = arguments[2];
  if (command == "write") write(path);
  if (command == "check") return check(path) ? 0 : 2;
  if (command == "write-precise") ip::save(std::vector{1.0L / 3}, path / "third.ipk");
  if (command == "check-precise") ip::restore<std::vector<long double>>(path / "third.ipk");
  if (command == "plugin") ip::load_plugin(path);
  return 0;
} catch (const ip::Error& error) {
  std::cerr << error.what();
  return 1;
}
