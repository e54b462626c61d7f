// A C++ host that knows the interface Meter. Messages go through its standard input and output.
//
//   host send PLUGIN TYPE [by-reference]    host read [DIGEST...]    host tamper TEXT
//   host send-closure                       host run-closure
#include <iostream>

#include "meter.hpp"
#include "reflect/type_entry.hpp"
#include "tests/cpp/support/forge.hpp"

#ifndef BUILD
#define BUILD 1
#endif

namespace {

ip::Bytes input() {
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  return ip::Bytes(ip::internal::as_bytes(text));
}

void output(const ip::Bytes& bytes) { std::cout << ip::internal::as_text(bytes); }

void run(const std::string& command, const std::vector<std::string>& words) {
  if (command == "send") {
    output(ip::dumps(
        ip::load_plugin(words.at(0), {.by_value = words.size() == 2}).create<Meter>(words.at(1))));
  } else if (command == "read") {
    // A second load shows that what arrived in the first has gained no trust.
    const ip::Bytes message = input();
    std::cout << ip::loads<std::shared_ptr<Meter>>(message, {.trust = ip::Trust(words)})->read();
    try {
      ip::loads<std::shared_ptr<Meter>>(message);
      std::cout << " and again without trust";
    } catch (const ip::TrustError&) {  // NOLINT(bugprone-empty-catch)
    }
  } else if (command == "tamper") {
    ip::Bytes message = input();
    std::span(message).subspan(ip::internal::as_text(message).find(words.at(0))).front() ^=
        std::byte{1};
    forge::reseal(message);
    output(message);
  } else if (command == "send-closure") {
    output(ip::dumps(ip::closure([](int k, int x) { return BUILD * k * x; }, 3)));
  } else {
    std::cout << ip::loads<ip::Function<int(int)>>(input())(2);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  run(argv[1], {argv + 2, argv + argc});
} catch (const std::exception& error) {
  std::cerr << ip::internal::demangle(typeid(error)) << ": " << error.what();
  return 1;
}
