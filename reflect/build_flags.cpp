#include "ironpickle/reflect/build_flags.hpp"

#include <boost/preprocessor/stringize.hpp>

const char* ironpickle::abi::IRONPICKLE_DETAIL_SAME_FLAGS() noexcept {
  // cmake/install-library-flags.cmake looks for this in the library's file.
  return "IRONPICKLE_DETAIL_INSTALLED_FOR " BOOST_PP_STRINGIZE(IRONPICKLE_DETAIL_STANDARD_LIBRARY);
}
