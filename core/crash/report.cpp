#include "core/crash/report.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>

#include "core/crash/lines.hpp"
#include "core/system/stack.hpp"

namespace ironpickle::internal {
namespace {

/// The lowest address of this thread's own stack, if it is known.
thread_local std::uintptr_t end_of_stack = 0;

class SignalStack {
 public:
  SignalStack() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      void* lowest = nullptr;
      std::size_t length = 0;
      pthread_attr_getstack(&attributes, &lowest, &length);
      pthread_attr_destroy(&attributes);
      end_of_stack = reinterpret_cast<std::uintptr_t>(lowest);
    }
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
    memory_ = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack = {.ss_sp = memory_, .ss_flags = 0, .ss_size = size};
    if (memory_ != MAP_FAILED) sigaltstack(&stack, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() {
    stack_t stack{};
    // Whoever has replaced it may put it back.
    if (sigaltstack(nullptr, &stack) != 0 || stack.ss_sp != memory_) return;
    stack.ss_flags = SS_DISABLE;
    if (sigaltstack(&stack, nullptr) == 0) munmap(memory_, size);
  }

 private:
  static constexpr std::size_t size = std::size_t{256} << 10U;
  void* memory_ = MAP_FAILED;
};

/// What the walk of a stack has found.
struct CrashFrames {
  std::array<std::string_view, 12> texts{};
  std::size_t count = 0;
  std::size_t walked = 0;
  bool has_more = false;
  bool is_stack_full = false;

  /// A recursion shows each of its places once.
  void add(std::string_view text) {
    if (text.empty() || std::ranges::count(texts, text) != 0) return;
    has_more = count == texts.size();
    if (!has_more) texts[count++] = text;
  }
};

_Unwind_Reason_Code add_crash_frame(_Unwind_Context* frame, void* found) {
  constexpr std::size_t deepest = 500;
  constexpr std::uintptr_t margin = 8 << 10U;
  constexpr std::uintptr_t largest_frame = 1 << 30U;
  auto& frames = *static_cast<CrashFrames*>(found);
  int was_interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
  // Any other frame has the address after its call.
  frames.add(lines_at(was_interrupted != 0 ? address : address - 1));
  if (was_interrupted != 0 && end_of_stack != 0 && current_segment().empty()) {
    stack_t own{};
    sigaltstack(nullptr, &own);
    const std::uintptr_t top = _Unwind_GetCFA(frame);
    frames.is_stack_full |= end_of_stack + margin - top < largest_frame &&
                            top - reinterpret_cast<std::uintptr_t>(own.ss_sp) > own.ss_size;
  }
  return ++frames.walked < deepest ? _URC_NO_REASON : _URC_END_OF_STACK;
}

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
std::array<struct sigaction, NSIG> earlier_handlers{};
std::atomic<bool (*)(std::string_view)> crash_shower = nullptr;

/// One thread reports at a time, so that all this can be static, and the handler's frame small.
std::atomic<pthread_t> reporting_thread{};
CrashFrames crash_frames;
std::array<char, 8192> crash_report;
sigjmp_buf after_the_walk;
std::atomic<bool> is_walking = false;

/// A stack that was overwritten can make the unwinder crash too. It then keeps what it has.
void walk_crashed_stack() {
  crash_frames = {};
  if (sigsetjmp(after_the_walk, 1) == 0) {
    is_walking = true;
    _Unwind_Backtrace(add_crash_frame, &crash_frames);
  }
  is_walking = false;
}

/// A call through a bad pointer leaves the thread where no code is, and the unwinder has to start
/// from the caller.
void walk_from_caller(mcontext_t& registers) {
  const mcontext_t before = registers;
#if defined(__x86_64__)
  registers.gregs[REG_RIP] = *reinterpret_cast<const greg_t*>(registers.gregs[REG_RSP]) - 1;
  registers.gregs[REG_RSP] += sizeof(greg_t);
#elif defined(__aarch64__)
  registers.pc = registers.regs[30] - 1;
#endif
  walk_crashed_stack();
  registers = before;
}

bool has_jumped_to(const void* address, const mcontext_t& registers) {
#if defined(__x86_64__)
  return registers.gregs[REG_RIP] == reinterpret_cast<greg_t>(address);
#elif defined(__aarch64__)
  return registers.pc == reinterpret_cast<std::uintptr_t>(address);
#else
  return false;
#endif
}

std::string_view cause_of_crash(int number) {
  switch (number) {
    case SIGSEGV:
      return crash_frames.is_stack_full ? "stack overflow" : "segmentation fault";
    case SIGBUS:
      return "bus error";
    case SIGFPE:
      return "integer division by zero, or its overflow,";
    case SIGABRT:
      return "abort";
    default:
      return "a trap, as for a null pointer or a division by zero, or an unknown instruction,";
  }
}

std::string_view report_of_crash(int number) {
  std::size_t size = 0;
  const auto add = [&](std::string_view text) {
    size += text.copy(crash_report.data() + size, crash_report.size() - size);
  };
  if (crash_frames.count == 0) return {};
  add("\nironpickle: ");
  add(cause_of_crash(number));
  add(" in C++ code. The innermost call is first:\n");
  std::ranges::for_each(crash_frames.texts, add);
  if (crash_frames.has_more) add("  and more\n");
  return {crash_report.data(), size};
}

void report_crash(int number, const siginfo_t& info, mcontext_t& registers) {
  if (number == SIGSEGV && info.si_code > 0 && has_jumped_to(info.si_addr, registers)) {
    walk_from_caller(registers);
  } else {
    walk_crashed_stack();
  }
  const std::string_view report = report_of_crash(number);
  if (report.empty() && number != SIGABRT) return;
  if (const auto show = crash_shower.load(); show != nullptr && show(report)) return;
  [[maybe_unused]] const auto written = write(STDERR_FILENO, report.data(), report.size());
}

void pass_signal_on(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_handlers[number];
  if (earlier.sa_handler == SIG_IGN && info->si_code <= 0) return;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    std::signal(number, SIG_DFL);
    // A fault happens again once this returns, so a core dump shows its own place.
    if (info->si_code <= 0 || number == SIGTRAP) std::raise(number);
    return;
  }
  if ((earlier.sa_flags & SA_RESETHAND) != 0) std::signal(number, SIG_DFL);
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(number, info, context);
  earlier.sa_handler(number);
}

void on_fatal_signal(int number, siginfo_t* info, void* context) {
  const int saved = errno;
  const pthread_t self = pthread_self();
  if (reporting_thread != self) {
    for (pthread_t none{}; !reporting_thread.compare_exchange_strong(none, self); none = {})
      usleep(1000);
    report_crash(number, *info, static_cast<ucontext_t*>(context)->uc_mcontext);
    reporting_thread = {};
  } else if (is_walking) {
    siglongjmp(after_the_walk, 1);
  }
  errno = saved;
  pass_signal_on(number, info, context);
}

void install_crash_handlers() {
  walk_crashed_stack();  // The first walk binds symbols, which takes locks and much stack.
  pthread_atfork(nullptr, nullptr, [] { reporting_thread = {}; });
  struct sigaction ours{};
  ours.sa_sigaction = on_fatal_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (const int number : fatal_signals) sigaction(number, &ours, &earlier_handlers[number]);
}

}  // namespace

void watch_for_crashes() {
  thread_local const SignalStack stack;
  static std::once_flag installed;
  std::call_once(installed, install_crash_handlers);
}

void watch_for_crashes_if_known() {
  if (!has_crash_lines()) return;
  thread_local bool is_watched = false;
  if (!std::exchange(is_watched, true)) watch_for_crashes();
}

void show_crashes_with(bool (*show)(std::string_view report)) { crash_shower = show; }

}  // namespace ironpickle::internal
