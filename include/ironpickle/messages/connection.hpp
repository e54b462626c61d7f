// The two ends of one connection, over which each schema and each plugin crosses once.
#pragma once

#include <memory>

#include "ironpickle/messages/streams.hpp"

namespace ironpickle {

class Decoder;

/// One thread at a time may use it.
class IRONPICKLE_API Encoder {
 public:
  Encoder();
  /// For replies. `incoming` loads what the same peer sends, and the plugins that the peer's
  /// Encoder has sent do not go back to it. Another thread may use `incoming`, and either may go
  /// first.
  explicit Encoder(const Decoder& incoming);
  Encoder(Encoder&& other) noexcept;
  Encoder& operator=(Encoder&& other) noexcept;
  ~Encoder();

  /// Like `ironpickle::dumps`. Only the connection's Decoder can load the result.
  template <class T>
  IRONPICKLE_LOCAL Bytes dumps(const T& value) {
    return dump_value(detail::checked_record<T>(), std::addressof(value));
  }

  /// The same, like `ironpickle::dump`.
  template <class T>
  IRONPICKLE_LOCAL void dump(const T& value, abi::OutputPort out) {
    dump_to_port(detail::checked_record<T>(), std::addressof(value), out);
  }

  /// Starts again: the next message needs none before it, and any Decoder follows.
  void reset();

 private:
  struct State;
  Bytes dump_value(const abi::TypeRecord& record, const void* value);
  void dump_to_port(const abi::TypeRecord& record, const void* value, abi::OutputPort out);

  std::unique_ptr<State> state_;
};

/// One thread at a time may use it. It also takes the messages of `ironpickle::dumps`.
class IRONPICKLE_API Decoder {
 public:
  explicit Decoder(const LoadOptions& options = {});
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder&& other) noexcept;
  ~Decoder();

  /// Throws LoadError if a message that this one needs has not arrived. Call `Encoder::reset` then.
  template <class T>
  IRONPICKLE_LOCAL T loads(std::span<const std::byte> message) {
    return detail::receive<T>([&](abi::Receiver receiver) {
      load_value(detail::checked_record<T>(), message, receiver);
    });
  }
  template <class T, detail::CharRange Chars>
  IRONPICKLE_LOCAL T loads(const Chars& message) {
    return loads<T>(detail::bytes_of(message));
  }

  /// The same, like `ironpickle::load`.
  template <class T>
  IRONPICKLE_LOCAL T load(abi::InputPort in) {
    return detail::receive<T>(
        [&](abi::Receiver receiver) { load_from_port(detail::checked_record<T>(), in, receiver); });
  }

 private:
  friend class Encoder;
  struct State;
  void load_value(const abi::TypeRecord& record, std::span<const std::byte> message,
                  abi::Receiver receiver);
  void load_from_port(const abi::TypeRecord& record, abi::InputPort in, abi::Receiver receiver);

  std::unique_ptr<State> state_;
};

}  // namespace ironpickle
