# Finds the system's libraries, and names the Debian package of one that is missing.

function(ironpickle_require variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "ironpickle needs ${what}. Install it with: sudo apt-get install ${package}")
  endif()
endfunction()

macro(ironpickle_require_header variable header package)
  find_path(${variable} ${header})
  ironpickle_require(${variable} ${header} ${package})
endmacro()

macro(ironpickle_require_library variable library package)
  find_library(${variable} ${library})
  ironpickle_require(${variable} "the library ${library}" ${package})
endmacro()

find_package(Threads REQUIRED)
ironpickle_require_header(CEREAL_INCLUDE_DIR cereal/cereal.hpp libcereal-dev)
ironpickle_require_header(BOOST_INCLUDE_DIR boost/dll/shared_library.hpp libboost-dev)
ironpickle_require_header(XXHASH_INCLUDE_DIR xxhash.h libxxhash-dev)
ironpickle_require_header(SODIUM_INCLUDE_DIR sodium.h libsodium-dev)
ironpickle_require_library(SODIUM_LIBRARY sodium libsodium-dev)
# Static, as its soname changes with every Boost release.
ironpickle_require_library(BOOST_CONTEXT_LIBRARY libboost_context.a libboost-context-dev)
