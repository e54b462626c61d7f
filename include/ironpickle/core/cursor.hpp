// The cursors through which compiled codecs write and read. This is plugin ABI.
//
// A cursor is a position and an end in contiguous memory, so writing an int is a bounds check and a
// store, inlined into the plugin or program that declares the type. What all of those must share
// (the type table, object identity, tensors) stays in the library. A codec reaches it through the
// cursor's table of functions. What few types need is exported by name instead, so that only the
// plugins that use it need a library that has it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>

#include "ironpickle/reflect/record.hpp"
#include "ironpickle/reflect/varint.hpp"

namespace ironpickle::abi {

struct WriterCalls {
  std::uint32_t record_size;
  void (*grow)(Writer&, std::size_t count);
  void (*on_new_stack)(Writer&, Callback<> work);
  /// Writes a value that has no compiled codec, by walking its record.
  void (*value)(Writer&, const TypeRecord&, const void* value);
  /// Writes a value after the row of the type table that holds its schema.
  void (*tagged)(Writer&, const TypeRecord&, const void* value);
  /// Writes a shared pointer that is not null. `sole` says that it has no other owner.
  void (*shared)(Writer&, const TypeRecord&, const void* pointer, Pointee, bool sole);
};

struct Writer {
  std::byte* position;
  std::byte* end;
  const WriterCalls* calls;
  std::uintptr_t stack_limit;
};

enum class Fault : std::uint8_t {
  truncated,
  bad_value,
  equal_keys,
  too_deep,
  too_large,
  equal_pointees,
  size_tag
};

struct ReaderCalls {
  std::uint32_t record_size;
  void (*fail)(Reader&, Fault);  // always throws
  void (*on_new_stack)(Reader&, Callback<> work);
  void (*value)(Reader&, const TypeRecord&, void* value);
  void (*tagged)(Reader&, const TypeRecord&, void* value);
  void (*shared)(Reader&, const TypeRecord&, void* pointer);
};

struct Reader {
  const std::byte* position;
  const std::byte* end;
  const ReaderCalls* calls;
  std::uintptr_t stack_limit;
  std::uint64_t depth_left;
  std::uint64_t memory_left;
  /// Set once the load has met an after-load hook, or a set or map that must be sorted again.
  /// Otherwise the load skips the pass that does those: see core/value/settle.hpp.
  bool unsettled;
};

/// What became of a container's comparator or hash: see ordering.hpp.
enum class RuleForm : std::uint8_t { null, left_behind, stored };

[[noreturn]] IRONPICKLE_API void fail_null_rule(const std::type_info& rule);
[[noreturn]] IRONPICKLE_API void fail_other_order(const std::type_info& comparator);
[[noreturn]] IRONPICKLE_API void fail_capacity(const std::type_info& sequence, std::size_t count);
IRONPICKLE_API bool has_met_cycle(const Reader& in) noexcept;

/// Throws the LoadError for an exception from a cereal function of this type.
[[noreturn]] IRONPICKLE_API void fail_in_cereal(const TypeRecord& record,
                                                const std::exception& error);

/// cereal's `registerSharedPointer` and `getSharedPointer`, for the whole message. Its numbers have
/// this bit. Those without it were stored by 0.1.0, and count within one archive.
inline constexpr std::uint32_t message_wide_number = 1U << 30U;
IRONPICKLE_API std::uint32_t number_cereal_pointer(Writer& out,
                                                   const std::shared_ptr<const void>& pointer);
IRONPICKLE_API void add_cereal_pointer(Reader& in, std::uint32_t number,
                                       std::shared_ptr<void> pointer);
IRONPICKLE_API std::shared_ptr<void> find_cereal_pointer(Reader& in, std::uint32_t number);

/// Many values of a cereal type that lie side by side, each as the cursor's `value` would do it.
IRONPICKLE_API void save_cereal_values(Writer& out, const TypeRecord& record, const void* first,
                                       std::size_t count);
IRONPICKLE_API void load_cereal_values(Reader& in, const TypeRecord& record, void* first,
                                       std::size_t count);

/// In a form that another processor can read.
IRONPICKLE_API void save_in_cereal(Writer& out, long double value);
IRONPICKLE_API void load_in_cereal(Reader& in, long double& value);

}  // namespace ironpickle::abi

IRONPICKLE_BEGIN_LOCAL
namespace ironpickle::detail {

/// Makes room for `count` bytes, and returns where they go.
inline std::byte* reserve(abi::Writer& out, std::size_t count) {
  if (static_cast<std::size_t>(out.end - out.position) < count) [[unlikely]] {
    out.calls->grow(out, count);
  }
  return out.position;
}

/// memcpy, without the cost of a call for the short strings and vectors that most fields hold.
inline void copy_bytes(void* target, const void* source, std::size_t count) {
  auto* to = static_cast<std::byte*>(target);
  const auto* from = static_cast<const std::byte*>(source);
  const auto both_ends = [&]<std::size_t Size>() {
    std::memcpy(to, from, Size);
    std::memcpy(to + count - Size, from + count - Size, Size);
  };
  if (count > 32) {
    std::memcpy(to, from, count);
  } else if (count >= 16) {
    both_ends.operator()<16>();
  } else if (count >= 8) {
    both_ends.operator()<8>();
  } else if (count >= 4) {
    both_ends.operator()<4>();
  } else if (count != 0) {
    to[0] = from[0];
    to[count / 2] = from[count / 2];
    to[count - 1] = from[count - 1];
  }
}

inline void write_varint(abi::Writer& out, std::uint64_t value) {
  out.position = put_varint(reserve(out, max_varint_size), value);
}

template <class T>
void write_raw(abi::Writer& out, const T& value) {
  std::byte* to = reserve(out, sizeof(T));
  std::memcpy(to, &value, sizeof(T));
  out.position = to + sizeof(T);
}

/// Writes an element count, and then `size` bytes.
inline void write_counted(abi::Writer& out, std::size_t count, const void* data, std::size_t size) {
  std::byte* to = put_varint(reserve(out, max_varint_size + size), count);
  copy_bytes(to, data, size);
  out.position = to + size;
}

[[noreturn, gnu::cold]] inline void fail(abi::Reader& in, abi::Fault fault) {
  in.calls->fail(in, fault);
  __builtin_unreachable();
}

inline std::size_t remaining(const abi::Reader& in) {
  return static_cast<std::size_t>(in.end - in.position);
}

/// Consumes `count` bytes, and returns where they are.
inline const std::byte* take(abi::Reader& in, std::size_t count) {
  if (remaining(in) < count) [[unlikely]]
    fail(in, abi::Fault::truncated);
  const std::byte* from = in.position;
  in.position = from + count;
  return from;
}

template <class T>
T read_raw(abi::Reader& in) {
  T value;
  std::memcpy(&value, take(in, sizeof(T)), sizeof(T));
  return value;
}

[[gnu::noinline]] inline std::uint64_t read_long_varint(abi::Reader& in, std::uint64_t first) {
  std::uint64_t value = first & 0x7FU;
  for (unsigned shift = 7;; shift += 7) {
    const std::uint64_t byte = read_raw<std::uint8_t>(in);
    if (shift == 63 && byte > 1) fail(in, abi::Fault::bad_value);
    value |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
}

inline std::uint64_t read_varint(abi::Reader& in) {
  const std::uint64_t first = read_raw<std::uint8_t>(in);
  return first < 0x80 ? first : read_long_varint(in, first);
}

inline bool read_bool(abi::Reader& in) {
  const auto byte = read_raw<std::uint8_t>(in);
  if (byte > 1) [[unlikely]]
    fail(in, abi::Fault::bad_value);
  return byte != 0;
}

/// Counts an allocation against the load's memory limit, before it is made.
inline void charge(abi::Reader& in, std::uint64_t count, std::size_t each) {
  std::uint64_t total = 0;
  if (__builtin_mul_overflow(count, each, &total) || total > in.memory_left) [[unlikely]] {
    fail(in, abi::Fault::too_large);
  }
  in.memory_left -= total;
}

/// Reads a count of elements that each take at least `stored_size` bytes of the input.
inline std::size_t read_count(abi::Reader& in, std::size_t stored_size = 1) {
  const std::uint64_t count = read_varint(in);
  if (count > remaining(in) / stored_size) [[unlikely]]
    fail(in, abi::Fault::truncated);
  return count;
}

/// Runs one more level of a recursion, on a new stack segment if this one is nearly full.
template <class Cursor, class Work>
[[gnu::always_inline]] inline void with_stack(Cursor& cursor, Work work) {
  if (reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < cursor.stack_limit)
      [[unlikely]] {
    cursor.calls->on_new_stack(cursor, abi::Callback<>::to(work));
  } else {
    work();
  }
}

template <class Work>
[[gnu::always_inline]] inline void nested(abi::Writer& out, Work work) {
  with_stack(out, work);
}

template <class Work>
[[gnu::always_inline]] inline void nested(abi::Reader& in, Work work) {
  if (in.depth_left == 0) [[unlikely]]
    fail(in, abi::Fault::too_deep);
  --in.depth_left;
  with_stack(in, work);
  ++in.depth_left;
}

}  // namespace ironpickle::detail
IRONPICKLE_END_LOCAL
