// The contenders of the C++ benchmarks, each in its best ordinary use.
#pragma once

#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/array.hpp>
#include <boost/serialization/export.hpp>
#include <boost/serialization/shared_ptr.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <msgpack.hpp>
#include <sstream>

#include "workloads.hpp"

// Boost calls the members that cereal does, unless a free function fits better.
namespace boost::serialization {

template <class Archive>
void serialize(Archive& archive, bench::Record& record, unsigned /*version*/) {
  archive & record.id & record.score & record.count & record.name & record.samples;
}
template <class Archive>
void serialize(Archive& archive, bench::Node& node, unsigned /*version*/) {
  archive & node.id & node.left & node.right & node.peer;
}
template <class Archive, int Kind>
void serialize(Archive& archive, bench::Op<Kind>& op, unsigned /*version*/) {
  archive& base_object<bench::Node>(op) & op.value;
}

}  // namespace boost::serialization

BOOST_CLASS_IMPLEMENTATION(bench::Record, boost::serialization::object_serializable)
BOOST_CLASS_TRACKING(bench::Record, boost::serialization::track_never)

template <>
struct msgpack::adaptor::pack<bench::Record> {
  template <class Stream>
  packer<Stream>& operator()(packer<Stream>& out, const bench::Record& r) const {
    type::make_define_array(r.id, r.score, r.count, r.name, r.samples).msgpack_pack(out);
    return out;
  }
};

template <>
struct msgpack::adaptor::convert<bench::Record> {
  const msgpack::object& operator()(const msgpack::object& in, bench::Record& r) const {
    type::make_define_array(r.id, r.score, r.count, r.name, r.samples).msgpack_unpack(in);
    return in;  // NOLINT(bugprone-return-const-ref-from-parameter): msgpack's interface.
  }
};

namespace bench {

/// Lets a stream read a message in place, as ironpickle does.
struct InputBuffer : std::streambuf {
  explicit InputBuffer(std::string& bytes) {
    setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
  }
};

template <class T>
struct Ours {
  static ironpickle::Bytes save(const T& value) { return ironpickle::dumps(value); }
  static T load(const ironpickle::Bytes& bytes) { return ironpickle::loads<T>(bytes); }
};

template <class T>
struct Connected {
  explicit Connected(const T& value) { load(save(value)); }
  ironpickle::Bytes save(const T& value) { return encoder.dumps(value); }
  T load(const ironpickle::Bytes& bytes) { return decoder.loads<T>(bytes); }

  ironpickle::Encoder encoder;
  ironpickle::Decoder decoder;
};

template <class T>
struct Cereal {
  static std::string save(const T& value) {
    std::ostringstream stream;
    cereal::BinaryOutputArchive{stream}(value);
    return std::move(stream).str();
  }
  static T load(std::string& bytes) {
    InputBuffer buffer(bytes);
    std::istream stream(&buffer);
    T value;
    cereal::BinaryInputArchive{stream}(value);
    return value;
  }
};

template <class T>
struct Boost {
  template <class Archive>
  static void register_types(Archive& archive) {
    [&]<int... Kind>(std::integer_sequence<int, Kind...>) {
      (archive.template register_type<Op<Kind + 1>>(), ...);
    }(std::make_integer_sequence<int, 8>());
  }
  static std::string save(const T& value) {
    std::stringbuf buffer;
    boost::archive::binary_oarchive archive(buffer, boost::archive::no_header);
    register_types(archive);
    archive << value;
    return std::move(buffer).str();
  }
  static T load(std::string& bytes) {
    InputBuffer buffer(bytes);
    boost::archive::binary_iarchive archive(buffer, boost::archive::no_header);
    register_types(archive);
    T value;
    archive >> value;
    return value;
  }
};

/// The limit: it knows the one struct, and trusts its input.
struct ByHand {
  struct Buffer {
    std::unique_ptr<char[]> bytes;  // NOLINT(*-avoid-c-arrays): a vector would zero them.
  };

  static Buffer save(const std::vector<Record>& records) {
    constexpr std::size_t fixed = 8 + 8 + 4 + 4 + 4;
    std::size_t size = sizeof(std::size_t);
    for (const Record& one : records)
      size += fixed + one.name.size() + (one.samples.size() * sizeof(float));
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    Buffer buffer{std::make_unique_for_overwrite<char[]>(size)};
    char* next = buffer.bytes.get();
    const auto put = [&](const auto* values, std::size_t count) {
      std::memcpy(next, values, count * sizeof(*values));
      next += count * sizeof(*values);
    };
    const auto put_one = [&](auto value) { put(&value, 1); };
    put_one(records.size());
    for (const Record& one : records) {
      put_one(one.id);
      put_one(one.score);
      put_one(one.count);
      put_one(static_cast<std::uint32_t>(one.name.size()));
      put(one.name.data(), one.name.size());
      put_one(static_cast<std::uint32_t>(one.samples.size()));
      put(one.samples.data(), one.samples.size());
    }
    return buffer;
  }

  static std::vector<Record> load(const Buffer& buffer) {
    const char* next = buffer.bytes.get();
    const auto get = [&](auto* values, std::size_t count) {
      std::memcpy(values, next, count * sizeof(*values));
      next += count * sizeof(*values);
    };
    const auto get_one = [&](auto value) {
      get(&value, 1);
      return value;
    };
    const std::size_t count = get_one(std::size_t{});
    std::vector<Record> records;
    records.reserve(count);
    for (std::size_t i = 0; i != count; ++i) {
      Record& one = records.emplace_back();
      get(&one.id, 1);
      get(&one.score, 1);
      get(&one.count, 1);
      const std::uint32_t length = get_one(std::uint32_t{});
      one.name.assign(std::exchange(next, next + length), length);
      one.samples.resize(get_one(std::uint32_t{}));
      get(one.samples.data(), one.samples.size());
    }
    return records;
  }
};

template <class T>
struct Msgpack {
  static msgpack::sbuffer save(const T& value) {
    msgpack::sbuffer buffer;
    msgpack::pack(buffer, value);
    return buffer;
  }
  static T load(const msgpack::sbuffer& bytes) {
    return msgpack::unpack(bytes.data(), bytes.size())->template as<T>();
  }
};

}  // namespace bench
