// The two ends of one connection, over which each schema and each plugin crosses once, and of a
// model's weights only what has changed.
#pragma once

#include <memory>

#include "ironpickle/core/layer.hpp"
#include "ironpickle/messages/streams.hpp"

namespace ironpickle {

class Decoder;

/// The sending end of a connection. It sends each schema and each plugin once, and makes weight
/// updates. One thread at a time may use it.
class IRONPICKLE_API Encoder {
 public:
  Encoder();
  /// For replies. `incoming` loads what the same peer sends, and the plugins that the peer's
  /// Encoder has sent do not go back to it. Another thread may use `incoming`, and either object
  /// may be destroyed first.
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

  /// A weight update: the values that differ from those of this Encoder's last update, or at first
  /// all of them. It keeps a copy of the parameters to compare with. `only` names parameters or the
  /// layers that hold them. Any number of Decoders, in either language, can load the result.
  Bytes dumps_parameters(const StateDict& parameters, const std::vector<std::string>& only = {});
  /// The same, for the layer's parameters.
  Bytes dumps_parameters(const Layer& model, const std::vector<std::string>& only = {});

  /// Starts again: the next message needs none before it, and any Decoder follows.
  void reset();

 private:
  struct State;
  Bytes dump_value(const abi::TypeRecord& record, const void* value);
  void dump_to_port(const abi::TypeRecord& record, const void* value, abi::OutputPort out);

  std::unique_ptr<State> state_;
};

/// The receiving end of a connection. It also takes the messages of `ironpickle::dumps`. One thread
/// at a time may use it.
class IRONPICKLE_API Decoder {
 public:
  /// The options apply to every message that it loads.
  explicit Decoder(const LoadOptions& options = {});
  Decoder(Decoder&& other) noexcept;
  Decoder& operator=(Decoder&& other) noexcept;
  ~Decoder();

  /// Like `ironpickle::loads`. Throws LoadError if a message that this one needs has not arrived.
  /// Call `Encoder::reset` then.
  template <class T>
  IRONPICKLE_LOCAL T loads(std::span<const std::byte> message) {
    return detail::receive<T>([&](abi::Receiver receiver) {
      load_value(detail::checked_record<T>(), message, receiver);
    });
  }
  /// The same, from a string, a string_view or a vector of chars.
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

  /// Applies a weight update in place. Throws LoadError, before it writes anything, if the update
  /// is damaged or out of order, or if the parameters do not have the values that it is for. Call
  /// `Encoder::reset` then.
  void load_parameters(const StateDict& parameters, std::span<const std::byte> message);
  /// The same, for the layer's parameters.
  void load_parameters(Layer& model, std::span<const std::byte> message);
  /// The same, from a string, a string_view or a vector of chars.
  template <class Model, detail::CharRange Chars>
  IRONPICKLE_LOCAL void load_parameters(Model&& model, const Chars& message) {
    load_parameters(std::forward<Model>(model), detail::bytes_of(message));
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
