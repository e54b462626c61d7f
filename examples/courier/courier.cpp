// A host with no Python, and none of the plugin's headers. It sends a model, or a class alone.
//
//   courier send-model PLUGIN FILE    courier run-model FILE [DIGEST]
//   courier send-class PLUGIN FILE    courier run-class FILE [DIGEST]
//
// Each prints the bits of the output, so that the two ends can be compared.
#include <fstream>
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

namespace {

using LayerPointer = std::shared_ptr<ip::Layer>;

void print_output(ip::Layer& model) {
  const ip::Tensor y = model(ip::Tensor::of<float>({4}, {1, -2, 3, -4}));
  for (const float value : y.values<float>()) std::cout << std::hexfloat << value << ' ';
  std::cout << '\n';
}

LayerPointer build_model(const ip::Plugin& layers) {
  const std::vector<LayerPointer> block{layers.create<ip::Layer>("layers.Linear", 4, 4, 7),
                                        layers.create<ip::Layer>("layers.Activation"),
                                        layers.create<ip::Layer>("layers.LayerNorm", 4)};
  return layers.create<ip::Layer>("layers.Residual",
                                  layers.create<ip::Layer>("layers.Sequential", block));
}

void write(const std::string& path, const ip::Bytes& bytes) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()),
             static_cast<std::streamsize>(bytes.size()));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

void send(bool whole_model, const std::string& plugin, const std::string& path) {
  const ip::Plugin layers = ip::load_plugin(plugin);
  const ip::Type linear = layers.type("layers.Linear");
  const LayerPointer model = whole_model ? build_model(layers) : linear.create<ip::Layer>(4, 2);
  write(path, whole_model ? ip::dumps(model) : ip::dumps(linear));
  std::cout << layers.digest() << '\n';
  print_output(*model);
}

void run(bool whole_model, const std::string& path, const ip::Trust& trust) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  const auto bytes = std::as_bytes(std::span(text));
  const LayerPointer model =
      whole_model ? ip::loads<LayerPointer>(bytes, {.trust = trust})
                  : ip::loads<ip::Type>(bytes, {.trust = trust}).create<ip::Layer>(4, 2);
  print_output(*model);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0].starts_with("send-")) {
    send(words[0] == "send-model", words[1], words[2]);
  } else if (words.size() >= 2 && words[0].starts_with("run-")) {
    run(words[0] == "run-model", words[1], ip::Trust(std::vector(words.begin() + 2, words.end())));
  } else {
    std::cerr << "usage: courier send-model|send-class PLUGIN FILE, or courier run-model|run-class "
                 "FILE [DIGEST]\n";
    return 2;
  }
} catch (const ip::TrustError& error) {
  std::cerr << "TrustError: " << error.what() << '\n';
  return 3;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
