// Recognises the files that people mistake for archives.
#pragma once

#include <string>
#include <string_view>

namespace ironpickle::internal {

/// What a file that begins so is, and what to do with it.
std::string explain_foreign_file(std::string_view start);

}  // namespace ironpickle::internal
