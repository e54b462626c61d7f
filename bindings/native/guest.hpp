#pragma once

namespace ironpickle::python {

/// Makes this interpreter the one that the library calls.
void become_guest();

}  // namespace ironpickle::python
