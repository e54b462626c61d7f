// The pybind11 module of cases/compiled.py. It is built against each release's headers.
#include <ironpickle/pybind11.hpp>

namespace ip = ironpickle;
namespace py = pybind11;

namespace stored {

struct Counter {
  int add(int more) { return count += more; }
  int count = 0;
};

/// It is declared and not bound, so its Python class is a generated one of the host.
struct Unbound {
  int value = 0;
};

}  // namespace stored

IRONPICKLE_TYPE(stored::Counter, "stored.Counter", field("count", &stored::Counter::count));
IRONPICKLE_TYPE(stored::Unbound, "stored.Unbound", field("value", &stored::Unbound::value));

PYBIND11_MODULE(stored_module, module) {
  py::class_<stored::Counter, std::shared_ptr<stored::Counter>>(module, "Counter")
      .def(py::init<>())
      .def("add", &stored::Counter::add)
      .def(ip::pickling());
}
