// The same service with Python embedded, which also runs layers that a notebook defined.
//
//   embedding MODEL.ipk TRUSTED-DIGEST-OR-KEY NUMBER...
//
// Its interpreter must find the ironpickle package, as it does in an activated environment.
#include <pybind11/embed.h>

#include <iostream>

#include "predict.hpp"

int main(int argc, char** argv) {
  const pybind11::scoped_interpreter python;
  try {
    pybind11::module_::import("ironpickle");
    const pybind11::gil_scoped_release any_thread_may_call_the_model;
    const Request request = parse_request({argv + 1, argv + argc});
    predict(ip::open(request.path), request);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
