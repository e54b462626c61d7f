# Takes each C++ dependency from an installed copy that is new enough, or else from the release that
# releases.cmake pins.
#
# The search covers CMAKE_PREFIX_PATH, the folders that the compiler searches itself, and conda's
# environment. It leaves out CMake's own list of system folders, because conda's compilers have a C
# library of their own, whose headers must not be mixed with those in /usr/include.
include(cmake/releases.cmake)
find_package(Threads REQUIRED)

set(header_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
if(NOT CMAKE_CROSSCOMPILING)
  cmake_path(SET python_prefix NORMALIZE "${Python_EXECUTABLE}/../..") # It may not be the active one.
  foreach(prefix IN ITEMS "${python_prefix}" "$ENV{CONDA_PREFIX}")
    if(IS_ABSOLUTE "${prefix}" AND EXISTS "${prefix}/conda-meta")
      list(APPEND header_folders ${prefix}/include)
    endif()
  endforeach()
endif()

# The validator of the search in ironpickle_dependency, whose arguments it reads.
function(ironpickle_is_new_enough result folder)
  if(arg_VERSION)
    list(POP_FRONT arg_VERSION header condition)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(compiles
      SOURCE_FROM_CONTENT version.cpp "#include \"${folder}/${header}\"\n#if !(${condition})\n#error\n#endif\n"
      COMPILE_DEFINITIONS -w NO_CACHE)
    set(${result} ${compiles} PARENT_SCOPE)
  endif()
endfunction()

# Sets <name>_HEADERS, <name>_LIBRARIES and <name>_LICENCE. If it takes the release, it sets
# <name>_SOURCE too, and compile-releases.cmake makes the libraries.
#
# VERSION is a header and a condition on its macros. Each of LIBRARIES may have alternatives: a|b.
function(ironpickle_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;DEBIAN;CONDA" "VERSION;LIBRARIES")
  # Variables of a project that includes ours must not look like results.
  set(headers NOTFOUND)
  set(libraries "")
  set(source "")
  if(NOT IRONPICKLE_PINNED)
    find_path(headers ${arg_HEADER} PATHS ${header_folders} VALIDATOR ironpickle_is_new_enough
      NO_CACHE NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
  endif()
  foreach(names IN LISTS arg_LIBRARIES)
    if(headers) # A library must be of the headers' release, so it is beside them.
      set(library NOTFOUND)
      string(REPLACE "|" ";" names ${names})
      find_library(library NAMES ${names} NO_CACHE NO_DEFAULT_PATH
        PATHS ${headers}/.. PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
      list(APPEND libraries ${library})
      if(NOT library)
        set(headers NOTFOUND)
      endif()
    endif()
  endforeach()

  if(headers)
    file(REAL_PATH ${headers} headers)
    message(STATUS "Found ${name}: ${headers}")
    file(GLOB licence ${headers}/../share/doc/${arg_DEBIAN}/copyright)
    list(APPEND dependency_headers ${headers})
  else()
    ironpickle_fetch_release(${name} "Debian's ${arg_DEBIAN}, or conda-forge's ${arg_CONDA}")
    file(GLOB licence ${source}/LICENSE*)
    list(PREPEND dependency_headers ${headers}) # Another one's folder may hold a copy that is too old.
  endif()
  set(${name}_HEADERS ${headers})
  set(${name}_LIBRARIES ${libraries})
  set(${name}_LICENCE ${licence})
  set(${name}_SOURCE ${source})
  return(PROPAGATE ${name}_HEADERS ${name}_LIBRARIES ${name}_LICENCE ${name}_SOURCE dependency_headers unavailable)
endfunction()

set(dependency_headers "")
set(unavailable "")
ironpickle_dependency(cereal HEADER cereal/cereal.hpp DEBIAN libcereal-dev CONDA cereal
  VERSION cereal/version.hpp "CEREAL_VERSION >= 10302")
# The static library comes first, as the shared one's soname changes with every release of Boost.
ironpickle_dependency(boost HEADER boost/dll/shared_library.hpp DEBIAN libboost-context-dev CONDA libboost-devel
  VERSION boost/version.hpp "BOOST_VERSION >= 107400" LIBRARIES "libboost_context.a|boost_context")
# XXH3 gave other values before 0.8.
ironpickle_dependency(xxhash HEADER xxhash.h DEBIAN libxxhash-dev CONDA xxhash
  VERSION xxhash.h "XXH_VERSION_NUMBER >= 800")
ironpickle_dependency(sodium HEADER sodium.h DEBIAN libsodium-dev CONDA libsodium LIBRARIES sodium
  VERSION sodium/version.h "SODIUM_LIBRARY_VERSION_MAJOR * 100 + SODIUM_LIBRARY_VERSION_MINOR >= 1003")
if(IRONPICKLE_PYTHON)
  ironpickle_dependency(dlpack HEADER dlpack/dlpack.h DEBIAN libdlpack-dev CONDA dlpack
    VERSION dlpack/dlpack.h "DLPACK_VERSION >= 60 || DLPACK_MAJOR_VERSION >= 1")
endif()
if(IRONPICKLE_TESTS)
  ironpickle_dependency(googletest HEADER gmock/gmock.h DEBIAN libgmock-dev CONDA gmock LIBRARIES gmock_main gmock gtest)
endif()
if(unavailable)
  message(FATAL_ERROR "ironpickle needs libraries that are missing or too old here, and their download failed. "
    "Install them. Or download their archives to a folder, and name it in the environment variable "
    "IRONPICKLE_SOURCES.\n${unavailable}")
endif()
include(cmake/compile-releases.cmake)
