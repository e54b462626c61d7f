// The exceptions that ironpickle throws. Each message gives the cause and the remedy.
#pragma once

#include <stdexcept>
#include <string>

#include "ironpickle/reflect/visibility.hpp"

namespace ironpickle {

/// The base of ironpickle's exceptions. Thrown by itself, it means misuse, such as a wrong dtype.
class IRONPICKLE_API Error : public std::runtime_error {
 public:
  /// The message may hold names from anywhere, so what a terminal would obey is shown as escapes.
  explicit Error(const std::string& message);
};

/// A value cannot be written. Nothing was output, unless the message names a stream as the cause.
class IRONPICKLE_API SaveError : public Error {
 public:
  using Error::Error;
};

/// A message, a file or a plugin cannot be loaded. Thrown by itself, it means that the input cannot
/// be read, or that a limit was reached.
class IRONPICKLE_API LoadError : public Error {
 public:
  using Error::Error;
};

/// A stream has ended where a message would begin, so none was cut short.
class IRONPICKLE_API EndOfStream : public LoadError {
 public:
  using LoadError::LoadError;
};

/// The bytes are damaged, or are not ours.
class IRONPICKLE_API CorruptError : public LoadError {
 public:
  using LoadError::LoadError;
};

/// The bytes are whole, but a type in them is unknown here or has changed too much.
class IRONPICKLE_API SchemaError : public LoadError {
 public:
  using LoadError::LoadError;
};

/// Loading would run code that the caller has not allowed. None of it has run.
class IRONPICKLE_API TrustError : public LoadError {
 public:
  using LoadError::LoadError;
};

/// The data or the code was made for another platform, ABI or format version.
class IRONPICKLE_API IncompatibleError : public LoadError {
 public:
  using LoadError::LoadError;
};

}  // namespace ironpickle
