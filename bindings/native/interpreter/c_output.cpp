#include "bindings/native/interpreter/c_output.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <iostream>

#include "bindings/native/interpreter/gil.hpp"
#include "core/crash/report.hpp"
#include "core/system/file.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle::python {
namespace {

struct CapturedStream {
  int file = -1;
  off_t taken = 0;
};
/// Standard output, and then standard error.
std::array<CapturedStream, 2> captured_streams;
pid_t capturing_process = 0;
/// From a crash until Python has sent all that was printed.
std::atomic<bool> crash_is_waiting = false;

/// Python's thread sends the report. If the crash has left Python unable to, the wait runs out.
bool show_in_notebook(std::string_view report) {
  constexpr int most_milliseconds = 5000;
  if (write(captured_streams[1].file, report.data(), report.size()) < 0) return false;
  if (getpid() != capturing_process) return true;
  crash_is_waiting = true;
  PyThreadState* holder = PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr;
  for (int waited = 0; crash_is_waiting && waited != most_milliseconds; ++waited) usleep(1000);
  if (crash_is_waiting.exchange(false)) return false;
  if (holder != nullptr) PyEval_RestoreThread(holder);
  return true;
}

void capture_stream(FILE* stream, CapturedStream& captured) {
  Descriptor file(memfd_create("ironpickle:output", MFD_CLOEXEC));
  if (!file || fcntl(file.get(), F_SETFL, O_APPEND) != 0)
    fail_on<Error>("capture", "C++'s output", "Close some files, and load the extension again.");
  std::fflush(stream);
  std::setvbuf(stream, nullptr, _IONBF, 0);
  stream->_fileno = captured.file = file.release();
}

void capture_c_output() {
  if (capturing_process != 0) return;
  capture_stream(stdout, captured_streams[0]);
  capture_stream(stderr, captured_streams[1]);
  // After sync_with_stdio(false), these have buffers of their own.
  std::cout << std::unitbuf;
  std::clog << std::unitbuf;
  capturing_process = getpid();
  show_crashes_with(show_in_notebook);
}

/// A forked child leaves its output to its parent.
py::bytes take_c_output(std::size_t index) {
  CapturedStream& stream = captured_streams.at(index);
  const off_t end = lseek(stream.file, 0, SEEK_END);
  if (end <= stream.taken || getpid() != capturing_process) return {};
  std::string text(static_cast<std::size_t>(end - stream.taken), '\0');
  const ssize_t count = pread(stream.file, text.data(), text.size(), stream.taken);
  if (count <= 0) return {};
  stream.taken += count;
  fallocate(stream.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, stream.taken);
  return {text.data(), static_cast<std::size_t>(count)};
}

}  // namespace

void bind_c_output(py::module_& module) {
  module.def("capture_c_output", capture_c_output);
  module.def("take_c_output", take_c_output);
  module.def("flush_c_output", [] { without_gil([] { std::fflush(stdout); }); });
  module.def("watch_for_crashes", watch_for_crashes);
  module.def("is_crash_waiting", [] { return crash_is_waiting.load(); });
  module.def("end_crash_wait", [] { crash_is_waiting = false; });
}

}  // namespace ironpickle::python
