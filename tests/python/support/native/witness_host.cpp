// `host dlopen PLUGIN`, `host send PLUGIN MESSAGE` or `host receive MESSAGE`.
#include <dlfcn.h>

#include <fstream>
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words[0] == "dlopen") {
    if (dlopen(words[1].c_str(), RTLD_NOW) == nullptr)
      throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
  } else if (words[0] == "send") {
    const ip::Plugin plugin = ip::load_plugin(words[1]);
    const ip::Bytes bytes = ip::dumps(plugin.create<ip::Layer>("Witness"));
    std::ofstream(words[2], std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  } else {
    std::ifstream file(words[1], std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    ip::loads<std::shared_ptr<ip::Layer>>(std::as_bytes(std::span(bytes)),
                                          {.trust = ip::Trust::all()});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
