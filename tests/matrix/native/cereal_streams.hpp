// Lets cereal's unit tests, which pass values one by one to an archive on a stream, run through
// `dumps` and `loads`.
//
// A stream is one message, whose value is a `Script`. A second thread saves or loads that value,
// and its cereal function waits for the test's calls and performs them on our real archive.
#pragma once

#include <ironpickle/ironpickle.hpp>
// ironpickle comes before the calls of get_user_data.
#define CEREAL_FUTURE_EXPERIMENTAL
#include <cereal/archives/adapters.hpp>
#include <future>
#include <istream>
#include <iterator>
#include <ostream>
#include <semaphore>
#include <thread>

namespace streams {

namespace ip = ironpickle;

template <class Archive>
class Relay {
 public:
  template <class... T>
  void operator()(T&&... values) {
    perform([&](Archive& archive) { archive(std::forward<T>(values)...); });
  }
  void serializeDeferments() {  // NOLINT(readability-identifier-naming): cereal's name.
    perform([](Archive& archive) { archive.serializeDeferments(); });
  }

  /// On the second thread. An exception from a call ends the whole save or load.
  void serve(Archive& archive) {
    for (called_.acquire(); call_; called_.acquire()) {
      call_(archive);
      answered_.release();
    }
  }

  static inline thread_local Relay* current = nullptr;

 protected:
  void start(std::function<void()> whole) {
    result_ = std::async(std::launch::async, [this, whole = std::move(whole)] {
      current = this;
      try {
        whole();
      } catch (...) {
        failed_ = true;
        answered_.release();
        throw;
      }
    });
  }

  void finish() {
    if (!result_.valid()) return;
    call_ = nullptr;
    called_.release();
    result_.get();
  }

 private:
  /// The tests expect cereal's own exception where we give a LoadError.
  void perform(std::function<void(Archive&)> call) {
    call_ = std::move(call);
    called_.release();
    answered_.acquire();
    try {
      if (failed_) result_.get();
    } catch (const ip::LoadError& error) {
      throw cereal::Exception(error.what());
    }
  }

  std::function<void(Archive&)> call_;
  std::counting_semaphore<> called_{0};
  std::counting_semaphore<> answered_{0};
  std::atomic<bool> failed_ = false;
  std::future<void> result_;
};

struct Script {
  template <class Archive>
  void serialize(Archive& archive) {
    Relay<Archive>::current->serve(archive);
  }
};

class Output : public Relay<ip::OutputArchive> {
 public:
  explicit Output(std::ostream& stream) {
    start([&stream] {
      const ip::Bytes bytes = ip::dumps(Script{});
      stream.write(reinterpret_cast<const char*>(bytes.data()),
                   static_cast<std::streamsize>(bytes.size()));
    });
  }
  ~Output() noexcept(false) { finish(); }
};

class Input : public Relay<ip::InputArchive> {
 public:
  explicit Input(std::istream& stream) {
    start([&stream] { load(stream); });
  }
  template <class Data>
  Input(Data& data, std::istream& stream) {
    start([&data, &stream] {
      const ip::UserData given(data);
      load(stream);
    });
  }
  ~Input() noexcept(false) { finish(); }

 private:
  static void load(std::istream& stream) {
    const std::string bytes(std::istreambuf_iterator<char>(stream), {});
    ip::loads<Script>(std::as_bytes(std::span(bytes)));
  }
};

}  // namespace streams

template <class Data>
class cereal::UserDataAdapter<Data, streams::Input> : public streams::Input {
 public:
  using streams::Input::Input;
};
