// A process with no Python that follows learner.py.
//
//   follower START.ipk END.ipk
//
// It takes its parameters from the first file, applies each update on its input, and saves the
// result. Each update comes after its size, in 8 bytes.
#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: follower START.ipk END.ipk");
  const ip::StateDict weights = ip::read_parameters(argv[1]);
  ip::Decoder decoder;
  std::streamsize size = 0;
  while (std::cin.read(reinterpret_cast<char*>(&size), sizeof(size))) {
    std::string update(static_cast<std::size_t>(size), '\0');
    std::cin.read(update.data(), size);
    decoder.load_parameters(weights, update);
  }
  ip::save_parameters(weights, argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
