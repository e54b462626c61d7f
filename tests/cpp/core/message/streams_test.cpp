#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <mutex>
#include <numeric>
#include <sstream>
#include <thread>

#include "core/message/container.hpp"
#include "tests/cpp/support/expect.hpp"
#include "tests/cpp/support/scratch.hpp"

namespace streaming {

struct Host {
  int arrivals = 0;
};

struct State {
  std::mutex lock;
  std::string label = "new";
  std::vector<int> counts;
};

struct Tool {
  Host& host = ip::user_data<Host>();
};

struct Wider {
  std::string label;
  std::vector<double> counts;
};

}  // namespace streaming

IRONPICKLE_TYPE(streaming::State, "streaming.State", was("streaming.Wider"),
                transient(&streaming::State::lock), field("label", &streaming::State::label),
                field("counts", &streaming::State::counts));
IRONPICKLE_TYPE(streaming::Wider, "streaming.Wider", field("label", &streaming::Wider::label),
                field("counts", &streaming::Wider::counts));
IRONPICKLE_TYPE(streaming::Tool, "streaming.Tool",
                after_load([](streaming::Tool&) { ++ip::user_data<streaming::Host>().arrivals; }));

namespace streaming {
namespace {

using Tensors = std::vector<ip::Tensor>;

/// A pipe, or a pair of connected sockets.
struct Ends {
  explicit Ends(int socket_type = 0) {
    std::array<int, 2> made{};
    EXPECT_EQ(
        socket_type != 0 ? socketpair(AF_UNIX, socket_type, 0, made.data()) : pipe(made.data()), 0);
    in = made[0];
    out = made[1];
  }
  Ends(const Ends&) = delete;
  Ends& operator=(const Ends&) = delete;
  ~Ends() {
    shut(in);
    shut(out);
  }
  static void shut(int& end) { close(std::exchange(end, -1)); }

  int in;
  int out;
};

ip::Tensor ramp(std::int64_t size) {
  ip::Tensor made = ip::Tensor::zeros({size});
  std::iota(made.values<float>().begin(), made.values<float>().end(), 0.F);
  return made;
}

/// More than is written at once, and more than is allocated at once.
Tensors large() { return {ramp(3), ramp(2'200'001), ramp(0), ramp(17)}; }

template <class T>
std::string text_of(const T& value) {
  return std::string(ip::internal::as_text(ip::dumps(value)));
}

std::span<std::byte> writable(std::string& text) { return std::as_writable_bytes(std::span(text)); }

TEST(Streams, MessagesFollowEachOtherWithTheBytesOfDumps) {
  const Tensors tensors = large();
  std::stringstream stream;
  stream.exceptions(std::ios::failbit | std::ios::badbit | std::ios::eofbit);
  ip::dump(7, stream);
  ip::dump(tensors, stream);
  ip::dump(Tensors{ramp(2)}, stream);
  stream << "rest";
  EXPECT_TRUE(stream.str() == text_of(7) + text_of(tensors) + text_of(Tensors{ramp(2)}) + "rest");

  EXPECT_EQ(ip::load<int>(stream), 7);
  EXPECT_TRUE(text_of(ip::load<Tensors>(stream)) == text_of(tensors));
  EXPECT_EQ(floats(ip::load<Tensors>(stream)[0]), (std::vector{0.F, 1.F}));
  std::string rest(4, ' ');
  stream.read(rest.data(), 4);
  EXPECT_EQ(rest, "rest");
  EXPECT_THROW(ip::load<int>(stream), ip::EndOfStream);
}

TEST(Streams, PipesAndSocketsWorkThroughSignalsAndWithoutBlocking) {
  struct sigaction interrupting{};
  interrupting.sa_handler = [](int) {};
  struct sigaction earlier{};
  sigaction(SIGUSR1, &interrupting, &earlier);
  const Tensors tensors = large();
  const std::string expected = text_of(tensors);
  for (const int type : {0, int{SOCK_STREAM}}) {
    for (const int flags : {0, O_NONBLOCK}) {
      Ends ends(type);
      for (const int end : {ends.in, ends.out}) fcntl(end, F_SETFL, flags);
      std::atomic<int> done = 0;
      std::thread reader([&] {
        EXPECT_NO_THROW(EXPECT_TRUE(text_of(ip::load<Tensors>(ends.in)) == expected));
        EXPECT_NO_THROW(EXPECT_EQ(ip::load<int>(ends.in), 1));
        EXPECT_THROW(ip::load<int>(ends.in), ip::EndOfStream);
        Ends::shut(ends.in);
        ++done;
      });
      std::thread writer([&] {
        EXPECT_NO_THROW(ip::dump(tensors, ends.out); ip::dump(1, ends.out));
        Ends::shut(ends.out);
        ++done;
      });
      while (done != 2) {
        for (std::thread* thread : {&reader, &writer})
          pthread_kill(thread->native_handle(), SIGUSR1);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
      reader.join();
      writer.join();
    }
  }
  sigaction(SIGUSR1, &earlier, nullptr);
}

TEST(Streams, AReaderThatLeavesIsAnErrorAndNotASignal) {
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  for (const int type : {0, int{SOCK_STREAM}}) {
    Ends ends(type);
    const std::jthread reader([&] {
      char first = 0;
      EXPECT_EQ(read(ends.in, &first, 1), 1);
      Ends::shut(ends.in);
    });
    expect_error<ip::SaveError>([&] { ip::dump(std::string(4 << 20, 'x'), ends.out); },
                                {"cannot write to descriptor"});
    expect_error<ip::SaveError>([&] { ip::dump(1, ends.out); }, {"Broken pipe"});
  }
  std::signal(SIGPIPE, earlier);
}

TEST(Streams, ACutAtAnyByteIsNotACleanEnd) {
  const std::string whole = text_of(Tensors{ramp(3), ramp(5)});
  for (std::size_t size = 1; size != whole.size(); ++size) {
    expect_error<ip::CorruptError>(
        [&] { ip::load<Tensors>(std::istringstream(whole.substr(0, size))); },
        {"ended inside a message, after " + std::to_string(size)});
  }
}

TEST(Streams, ARefusedMessageLeavesTheNextOneReadable) {
  std::string damaged = text_of(large());
  damaged[200'000] ^= 1;
  std::istringstream stream(damaged + text_of(Tensors{ramp(2)}) + text_of(Tensors{ramp(2)}) +
                            text_of(5));
  expect_error<ip::CorruptError>([&] { ip::load<Tensors>(stream); }, {"checksum"});
  EXPECT_THROW(ip::load<int>(stream), ip::SchemaError);
  EXPECT_THROW(ip::load<Tensors>(stream, {.trust = {"ed25519:" + std::string(64, 'a')}}),
               ip::TrustError);
  EXPECT_EQ(ip::load<int>(stream), 5);
}

using FileStreams = Scratch;

TEST_F(FileStreams, ASignedFileLoadsWithItsKey) {
  const std::string key = ip::generate_key(folder / "key");
  ip::save(Tensors{ramp(2)}, folder / "signed.ipk", {.sign = folder / "key"});
  EXPECT_EQ(floats(ip::load<Tensors>(std::ifstream(folder / "signed.ipk"), {.trust = {key}})[0]),
            (std::vector{0.F, 1.F}));
}

TEST(Streams, ALyingSizeIsNotAllocated) {
  std::string lie = text_of(1);
  const std::array<std::uint64_t, 2> sizes{1ULL << 60U, 1ULL << 60U};
  std::memcpy(&lie[offsetof(ip::internal::ContainerHeader, head_size)], sizes.data(),
              sizeof(sizes));
  expect_error<ip::CorruptError>([&] { ip::load<int>(std::istringstream(lie)); }, {"ended inside"});
  expect_error<ip::LoadError>([&] { ip::load<int>(std::istringstream(lie), {.max_memory = 1000}); },
                              {"max_memory"});
}

TEST(Streams, EveryChangedByteIsRefused) {
  std::string message = text_of(Tensors{ramp(3)});
  for (std::byte& byte : writable(message)) {
    byte ^= std::byte{0x10};
    EXPECT_THROW(ip::load<Tensors>(std::istringstream(message)), ip::CorruptError);
    byte ^= std::byte{0x10};
  }
}

TEST(Streams, ATensorThatChangesDuringADumpIsReported) {
  struct Meddling : std::stringbuf {
    std::streamsize xsputn(const char* text, std::streamsize size) override {
      ++tensor.values<float>().back();
      return std::stringbuf::xsputn(text, size);
    }
    ip::Tensor tensor = ramp(300'000);
  } buffer;
  std::iostream stream(&buffer);
  expect_error<ip::SaveError>([&] { ip::dump(buffer.tensor, stream); }, {"a tensor changed"});
  ip::dump(3, stream);
  EXPECT_THROW(ip::load<ip::Tensor>(stream), ip::CorruptError);
  EXPECT_EQ(ip::load<int>(stream), 3);
}

TEST(Streams, WhatCannotCarryAMessageSaysWhy) {
  expect_error<ip::LoadError>([] { ip::load<int>(std::ifstream("")); }, {"is open"});
  expect_error<ip::SaveError>([] { ip::dump(1, std::ofstream("")); }, {"is open"});
  expect_error<ip::LoadError>([] { ip::load<int>(-1); }, {"descriptor -1", "open"});

  const Ends datagrams(SOCK_DGRAM);
  ip::dump(1, datagrams.out);
  expect_error<ip::LoadError>([&] { ip::load<int>(datagrams.in); }, {"SOCK_STREAM"});

  const Ends quiet(SOCK_STREAM);
  const timeval timeout{0, 1000};
  setsockopt(quiet.in, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  expect_error<ip::LoadError>([&] { ip::load<int>(quiet.in); }, {"timed out", "No part"});
  EXPECT_EQ(write(quiet.out, "hello", 5), 5);
  expect_error<ip::CorruptError>([&] { ip::load<int>(quiet.in); }, {"not ironpickle data"});
}

TEST(Streams, AnEncoderAndItsDecoderShareTheirTypesOverOne) {
  const Tensors tensors{ramp(300'000)};
  std::stringstream stream;
  ip::Encoder encoder;
  encoder.dump(tensors, stream);
  const std::size_t first = stream.str().size();
  encoder.dump(tensors, stream);
  encoder.dump(Tensors(), stream);
  ip::dump(4, stream);
  expect_error<ip::LoadError>(
      [&] { ip::Decoder().load<Tensors>(std::istringstream(stream.str().substr(first))); },
      {"reset()"});

  ip::Decoder decoder;
  for (int i = 0; i != 2; ++i)
    EXPECT_TRUE(text_of(decoder.load<Tensors>(stream)) == text_of(tensors));
  EXPECT_TRUE(decoder.load<Tensors>(stream).empty());
  EXPECT_EQ(decoder.load<int>(stream), 4);
  EXPECT_THROW(decoder.load<int>(stream), ip::EndOfStream);
  EXPECT_EQ(decoder.loads<int>(text_of(6)), 6);
}

TEST(LoadInto, AnObjectThatCannotMoveIsFilledInPlace) {
  State saved;
  saved.label = "saved";
  saved.counts = {1};
  State live;
  live.counts = {7, 8, 9};
  const std::lock_guard held(live.lock);
  ip::load_into(live, ip::dumps(saved));
  EXPECT_EQ(live.label, "saved");
  EXPECT_EQ(live.counts, saved.counts);
  ip::load_into(live, std::istringstream(text_of(Wider{"older", {2, 3}})));
  EXPECT_EQ(live.counts, (std::vector{2, 3}));
}

TEST(LoadInto, ARefusedMessageLeavesTheObjectAndALaterFailureLeavesItValid) {
  Wider live{"live", {1}};
  std::string damaged = text_of(Wider{"saved", {2}});
  damaged[40] ^= 1;
  EXPECT_THROW(ip::load_into(live, damaged), ip::CorruptError);
  EXPECT_THROW(ip::load_into(live, text_of(5)), ip::SchemaError);
  EXPECT_EQ(live.label, "live");

  State state;
  state.counts = {4};
  expect_error<ip::SchemaError>([&] { ip::load_into(state, text_of(Wider{"saved", {0.5}})); },
                                {"counts"});
  EXPECT_EQ(state.label, "saved");
  EXPECT_EQ(state.counts, std::vector{4});
}

TEST(LoadInto, ADerivedObjectBehindItsBaseIsRefused) {
  struct Identity : ip::Layer {
    ip::Tensor forward(const ip::Tensor& x) override { return x; }
  } layer;
  expect_error<ip::Error>([&] { ip::load_into<ip::Layer>(layer, text_of(1)); },
                          {"reference to its base"});
}

TEST(Loads, TakesStringsAndVectorsOfChars) {
  const std::string text = text_of(5);
  EXPECT_EQ(ip::loads<int>(text), 5);
  EXPECT_EQ(ip::loads<int>(std::string_view(text)), 5);
  EXPECT_EQ(ip::loads<int>(std::vector<std::uint8_t>(text.begin(), text.end())), 5);
}

TEST(LoadContext, ConstructorsAndHooksGetTheCallersOwnObject) {
  Host sender;
  const ip::Bytes bytes = ip::dumps(std::make_shared<Tool>(Tool{sender}));
  expect_error<ip::Error>([&] { ip::loads<std::shared_ptr<Tool>>(bytes); },
                          {"streaming::Host", "UserData"});
  Host receiver;
  const ip::UserData given(receiver);
  EXPECT_EQ(&ip::loads<std::shared_ptr<Tool>>(bytes)->host, &receiver);
  EXPECT_EQ(receiver.arrivals, 1);
}

}  // namespace
}  // namespace streaming
