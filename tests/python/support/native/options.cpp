// Passes each options struct to each function that takes one. Every struct ends at a page that may
// not be touched, and its padding is full of ones, so a library that reads too much is found out.
//
// It is built as a host. With AS_LIBRARY, it is a library that such a host calls.
#include <sys/mman.h>
#include <unistd.h>

#include <cassert>
#include <cstring>
#include <fstream>
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

namespace {

template <class Options>
Options& at_the_edge(const Options& options) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* memory = static_cast<char*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory + page, page, PROT_NONE);
  std::memset(memory, 0xFF, page);
  return *new (memory + page - sizeof(Options)) Options(options);
}

template <class Error, class Work>
bool throws(Work work) try {
  work();
  return false;
} catch (const Error&) {
  return true;
}

bool maps_a_file() {
  std::ifstream maps("/proc/self/maps");
  return std::string(std::istreambuf_iterator<char>(maps), {}).find(".ipk") != std::string::npos;
}

void use_every_option() {
  std::filesystem::remove("key");
  const std::string key = ip::generate_key("key");
  const ip::StateDict state{{"a", ip::Tensor::zeros({1 << 20})}, {"b", ip::Tensor::zeros({1})}};
  ip::save(state, "state.ipk", at_the_edge(ip::SaveOptions{.sign = "key"}));
  assert(ip::open("state.ipk").signer() == key);
  const auto& keep = at_the_edge(ip::SaveOptions{.overwrite = false});
  assert(throws<ip::SaveError>([&] { ip::save(state, "state.ipk", keep); }));
  assert(throws<ip::SaveError>([&] { ip::save_parameters(state, "state.ipk", {}, keep); }));

  const auto& some = at_the_edge(ip::ParameterOptions{.only = {"a"}, .prefix = "model"});
  ip::save_parameters(state, "some.ipk", some);
  ip::load_parameters(state, "some.ipk", some);
  const ip::StateDict read = ip::read_parameters("some.ipk", some);
  const auto restored =
      ip::restore<ip::StateDict>("state.ipk", at_the_edge(ip::LoadOptions{.trust = {key}}));
  assert(read.size() == 1 && read.contains("a") && restored.size() == 2 && !maps_a_file());

  using Pointers = std::vector<std::shared_ptr<int>>;
  const Pointers two{std::make_shared<int>(1), std::make_shared<int>(2)};
  const auto& few = at_the_edge(ip::LoadOptions{.max_objects = 1});
  assert(throws<ip::LoadError>([&] { ip::loads<Pointers>(ip::dumps(two), few); }));
  assert(
      throws<ip::LoadError>([&] { ip::Decoder(few).loads<Pointers>(ip::Encoder().dumps(two)); }));
  assert(*ip::loads<Pointers>(ip::dumps(two), at_the_edge(ip::LoadOptions{}))[1] == 2);

  const auto layer =
      ip::load_plugin("./liblayers.so", at_the_edge(ip::PluginOptions{.by_value = false}))
          .create<ip::Layer>("layers.Linear", 1, 1, 0);
  assert(ip::dumps(layer).size() < 4096);
  std::cout << sizeof(ip::LoadOptions) << ' ';
}

}  // namespace

#ifdef AS_LIBRARY
extern "C" void library() { use_every_option(); }
#else
extern "C" [[gnu::weak]] void library();

int main() {
  use_every_option();
  if (library != nullptr) library();
}
#endif
