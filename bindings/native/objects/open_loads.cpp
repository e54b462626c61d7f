#include "bindings/native/objects/open_loads.hpp"

#include <utility>
#include <vector>

namespace ironpickle::python {
namespace {

thread_local std::vector<OpenLoad*> open_loads;

}  // namespace

OpenLoad::OpenLoad(std::function<void()> run_hooks) : run_hooks_(std::move(run_hooks)) {
  open_loads.push_back(this);
}

OpenLoad::~OpenLoad() { std::erase(open_loads, this); }

void OpenLoad::finish() {
  if (std::erase(open_loads, this) != 0) run_hooks_();
}

void OpenLoad::finish_all() {
  while (!open_loads.empty()) open_loads.back()->finish();
}

}  // namespace ironpickle::python
