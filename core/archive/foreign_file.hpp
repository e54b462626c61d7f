// Recognises the files that people mistake for archives.
#pragma once

#include <string>
#include <string_view>

namespace ironpickle::internal {

/// For an error: what kind of file begins with these bytes, and what to do with it.
std::string explain_foreign_file(
    std::string_view start,
    std::string_view otherwise = "not an ironpickle archive. Pass a file that save wrote.");

}  // namespace ironpickle::internal
