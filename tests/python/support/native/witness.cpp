// A tiny library that prints its TAG when it is loaded. Other macros give it more to do.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>

#ifndef TAG
#define TAG "witness"
#endif
#define EXPORT extern "C" [[gnu::visibility("default")]]

#ifdef STATIC_TLS
// As in libgomp, but more, so that the process runs out sooner.
struct Scratch {
  long words[32];  // NOLINT(*-avoid-c-arrays)
};
[[gnu::tls_model("initial-exec")]] static thread_local Scratch scratch;
EXPORT long* thread_scratch() { return scratch.words; }
#endif

#ifdef BALLAST
EXPORT const char ballast[BALLAST] = {1};
#endif

#ifdef DEFINES
EXPORT int DEFINES() { return std::puts(TAG); }
#endif

#ifdef CALLS
EXPORT int CALLS();
#endif

[[gnu::constructor]] static void start() {
  std::puts(TAG);
#ifdef OPENS
  if (dlopen(OPENS, RTLD_NOW) == nullptr) std::puts("not-found");
#endif
#ifdef CALLS
  CALLS();
#endif
#ifdef THREAD
  pthread_t thread;
  const auto wait = [](void*) -> void* {
    for (;;) pause();
  };
  pthread_create(&thread, nullptr, wait, nullptr);
#endif
  std::fflush(stdout);
}
