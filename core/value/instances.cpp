// Names the instances of a declared class template. A pointer to a base stores such a name, so it
// must not depend on the compiler or its standard library.
#include <boost/algorithm/string/replace.hpp>

#include "ironpickle/reflect/declare.hpp"
#include "reflect/type_entry.hpp"

bool ironpickle::abi::register_instance(const TypeRecord& record) noexcept {
  std::string arguments = internal::demangle(*record.cpp_type);
  arguments.erase(arguments.rfind('>') + 1).erase(0, arguments.find('<'));
  for (const char* inline_namespace : {"std::__cxx11::", "std::__1::", "std::__debug::"})
    boost::replace_all(arguments, inline_namespace, "std::");
  boost::replace_all(arguments, " >", ">");
  boost::replace_all(arguments,
                     "std::basic_string<char, std::char_traits<char>, std::allocator<char>>",
                     "std::string");
  return register_type(record, Naming::declared, (record.declaration->name + arguments).c_str());
}
