// The calls that C++ makes into Python subclasses and callables.
#pragma once

namespace ironpickle::python {

/// Makes this interpreter the library's guest.
void become_guest();

}  // namespace ironpickle::python
