// Writes the zoo, or reads it from its input and writes it again:
//
//   zoo_keeper write|copy
#include <iostream>

#include "tests/cpp/support/zoo.hpp"

namespace ip = ironpickle;

int main(int /*count*/, char** arguments) {
  std::vector<std::shared_ptr<zoo::Animal>> animals;
  if (std::string_view(arguments[1]) == "write") {
    animals = {zoo::sample(), zoo::sample_with_parts()};
    // A program's closure loads only in the same build.
    for (const auto& bird : {animals[0], animals[1]->friends[1]})
      dynamic_cast<zoo::Bird&>(*bird).call = {};
  } else {
    animals = ip::load<decltype(animals)>(std::cin);
    const auto& wren = dynamic_cast<const zoo::Bird&>(*animals.at(0));
    if (wren.tags.at(0).text != "seen" || wren.friends.at(1)->mother.lock() != animals[0]) return 1;
  }
  ip::dump(animals, std::cout);
}
