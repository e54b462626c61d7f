// An Encoder and its Decoder each keep the type table and the code table, and a message holds only
// the rows that are new. Rows are only ever appended, so a message that arrives twice, or after
// later ones, still loads.
//
// An Encoder for replies also knows which plugins the peer has sent, and leaves their bytes out.
#include "ironpickle/messages/connection.hpp"

#include <deque>
#include <mutex>

#include "core/message/message.hpp"
#include "core/message/provenance.hpp"
#include "core/message/serialize.hpp"
#include "core/message/streams.hpp"
#include "core/system/options.hpp"
#include "core/update/update_reader.hpp"
#include "core/update/update_writer.hpp"
#include "core/value/whole.hpp"

namespace ironpickle {
namespace {

using internal::Section;

/// Past this many rows, the encoder starts again.
constexpr std::size_t most_rows = 4096;
/// Far more than an honest encoder sends.
constexpr std::size_t most_table_bytes = std::size_t{64} << 20U;

}  // namespace

/// The plugins that the other end is known to have. A Decoder shares this with an Encoder.
class PeerPlugins {
 public:
  void add(const internal::Module* module) {
    const std::lock_guard lock(mutex_);
    modules_.push_back(module);
  }
  void clear() {
    const std::lock_guard lock(mutex_);
    modules_.clear();
  }
  void copy_to(std::vector<const internal::Module*>& modules) {
    const std::lock_guard lock(mutex_);
    modules = modules_;
  }

 private:
  std::mutex mutex_;
  std::vector<const internal::Module*> modules_;
};

struct Encoder::State {
  explicit State(std::shared_ptr<PeerPlugins> peer, internal::UpdateWriter updates = {})
      : peer(std::move(peer)), updates(std::move(updates)) {}

  /// Null unless it is for replies.
  std::shared_ptr<PeerPlugins> peer;
  internal::UpdateWriter updates;
  std::uint64_t identity = internal::new_identity();
  internal::MessageWriter message;

  static void start_tables_again(std::unique_ptr<State>& state) {
    state = state ? std::make_unique<State>(state->peer, std::move(state->updates))
                  : std::make_unique<State>(nullptr);
  }

  /// Gives `send` the sealed container.
  template <class Send>
  static void write(std::unique_ptr<State>& state, const abi::TypeRecord& record, const void* value,
                    Send send) {
    internal::require_whole(record, value);
    if (!state || state->message.graph.types.size() > most_rows) start_tables_again(state);
    internal::MessageWriter& message = state->message;
    const auto forget = [](internal::MessageWriter* sent) {
      sent->graph.forget_objects();
      sent->container.forget_storages();
    };
    const std::unique_ptr<internal::MessageWriter, decltype(forget)> at_the_end(&message);
    message.container.restart();
    message.graph.write_root(record, value);
    if (state->peer) state->peer->copy_to(message.received);
    message.seal({.connection = &state->identity});
    send(message.container);
    message.mark_tables_sent();
  }
};

Encoder::Encoder() = default;
Encoder::Encoder(Encoder&&) noexcept = default;
Encoder& Encoder::operator=(Encoder&&) noexcept = default;
Encoder::~Encoder() = default;

void Encoder::reset() {
  if (!state_) return;
  if (state_->peer) state_->peer->clear();
  state_->updates.reset();
  State::start_tables_again(state_);
}

Bytes Encoder::dumps_parameters(const StateDict& parameters, const std::vector<std::string>& only) {
  if (!state_) State::start_tables_again(state_);
  Bytes message;
  state_->updates.write(parameters, only, [&](std::size_t size) {
    message.resize(size);
    return message.data();
  });
  return message;
}

Bytes Encoder::dump_value(const abi::TypeRecord& record, const void* value) {
  Bytes bytes;
  State::write(state_, record, value, [&](auto& container) { bytes = container.take(); });
  return bytes;
}

void Encoder::dump_to_port(const abi::TypeRecord& record, const void* value, abi::OutputPort out) {
  State::write(state_, record, value, [&](auto& container) { write_container(container, out); });
}

struct Decoder::State {
  LoadOptions options;
  std::shared_ptr<PeerPlugins> peer = std::make_shared<PeerPlugins>();
  internal::UpdateReader updates{};
  std::uint64_t identity = 0;
  std::vector<const internal::Module*> modules{};
  internal::TypeTable types{};
  /// What the rows of `types` are views of.
  std::deque<std::string> tables{};
  std::size_t table_bytes = 0;

  static State& of(const std::unique_ptr<State>& state) {
    if (!state) throw Error("this Decoder has been moved from. Assign a new one to it.");
    return *state;
  }

  void read(const internal::ContainerReader& container, const abi::TypeRecord& record,
            abi::Receiver receiver) {
    if (container.section(Section::connection).empty() || internal::names_a_key(options.trust))
      return load_container(record, container, options, receiver);
    extend_tables(container);
    read_value(container, types, options, record, receiver);
  }

  void extend_tables(const internal::ContainerReader& container) {
    internal::Parser in(internal::as_text(container.section(Section::connection)), "a connection");
    const std::uint64_t theirs = in.word();
    const std::uint64_t first_row = in.varint();
    const std::uint64_t first_module = in.varint();
    if (theirs != identity && first_row == 0 && first_module == 0) {
      peer->clear();  // It may be another process now.
      *this = {options, peer, std::move(updates), theirs};
    }
    if (theirs != identity || first_row > types.size() || first_module > modules.size()) {
      throw LoadError(
          "this message needs types that this Decoder lacks: one before it was lost or is late, or "
          "the receiver has restarted. Call reset() on the Encoder, and send the value again.");
    }
    if (!container.section(Section::code).empty()) {
      const auto code = internal::code_in(container);
      const auto added = admit(code, options);
      for (std::size_t i = modules.size() - first_module; i < added.size(); ++i) {
        modules.push_back(added[i]);
        // With `prefer_local_plugins` it may be a build that the peer lacks.
        if (added[i]->digest == code[i].digest) peer->add(added[i]);
      }
    }
    const std::string_view rows = internal::as_text(container.section(Section::types));
    if (!rows.empty()) add_rows(rows, types.size() - first_row);
  }

  [[gnu::noinline]] void add_rows(std::string_view rows, std::size_t known) {
    internal::TypeTable added;
    internal::read_types(rows, modules, added);
    if (added.size() <= known) return;
    table_bytes += rows.size() + (added.size() * sizeof(internal::StoredType));
    if (table_bytes > most_table_bytes) internal::throw_corrupt("a connection has too many types");
    added.clear();
    internal::read_types(tables.emplace_back(rows), modules, added);
    types.insert(types.end(), added.begin() + static_cast<std::ptrdiff_t>(known), added.end());
  }
};

Encoder::Encoder(const Decoder& incoming)
    : state_(std::make_unique<State>(Decoder::State::of(incoming.state_).peer)) {}

Decoder::Decoder(const LoadOptions& options)
    : state_(std::make_unique<State>(State{internal::upgraded(options)})) {}
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

void Decoder::load_value(const abi::TypeRecord& record, std::span<const std::byte> message,
                         abi::Receiver receiver) {
  State& state = State::of(state_);
  state.read(internal::ContainerReader(message), record, receiver);
}

void Decoder::load_parameters(const StateDict& parameters, std::span<const std::byte> message) {
  State& state = State::of(state_);
  if (internal::names_a_key(state.options.trust)) {
    throw TrustError(
        "this Decoder trusts only what a key has signed, and a weight update has no signature. "
        "Load it with a Decoder whose trust has no key, or send a signed file.");
  }
  state.updates.apply(internal::Update::parse(message), parameters);
}

void Decoder::load_from_port(const abi::TypeRecord& record, abi::InputPort in,
                             abi::Receiver receiver) {
  State& state = State::of(state_);
  state.read(internal::IncomingMessage(in, state.options).container(), record, receiver);
}

}  // namespace ironpickle
