// A service with no Python. It runs a model that either language saved, on the numbers it is given.
//
//   predictor MODEL.ipk TRUSTED-DIGEST-OR-KEY NUMBER...
//
// If the model needs Python, it says which class does, and lists the tensors that it can still
// read.
#include <iostream>

#include "predict.hpp"

int main(int argc, char** argv) try {
  const Request request = parse_request({argv + 1, argv + argc});
  const ip::Archive archive = ip::open(request.path);
  try {
    predict(archive, request);
  } catch (const ip::IncompatibleError& error) {
    std::cerr << error.what() << '\n';
    for (const ip::TensorInfo& info : archive.tensors())
      std::cout << info.name << ' ' << archive.tensor(info.name).describe() << '\n';
    return 5;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
