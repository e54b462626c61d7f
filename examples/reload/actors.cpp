// A host sends a plugin's actor to a worker, and later a new build of the plugin. The worker goes
// on with the actor's state, in the new code. It has only a socket, and opens none of the host's
// files.
//
//   actors libtally.so ./actors     The host, with the command that starts its worker
//   actors                          The worker, whose standard input is the socket
//
// When the host asks, build tally.cpp again with -DWITH_PEAK, to the same file.
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <variant>

#include "actor.hpp"

namespace ip = ironpickle;

namespace {

using ActorPointer = std::shared_ptr<Actor>;
/// An actor to keep, an input for it, a new build for it, or a call to give it back.
using Request = std::variant<ActorPointer, double, ip::Type, std::monostate>;

void work(int socket) try {
  // Only the host has the other end of this socket, so its code may run.
  ip::Decoder requests({.trust = ip::Trust::all()});
  ip::Encoder replies(requests);
  ActorPointer actor;
  while (true) {
    const auto request = requests.load<Request>(socket);
    if (const auto* sent = std::get_if<ActorPointer>(&request)) {
      actor = *sent;
    } else if (const auto* input = std::get_if<double>(&request)) {
      replies.dump(actor->step(*input), socket);
    } else if (const auto* build = std::get_if<ip::Type>(&request)) {
      try {
        actor = ip::reload(actor, *build);
        replies.dump(std::string("reloaded"), socket);
      } catch (const ip::SchemaError& error) {
        replies.dump(std::string(error.what()), socket);  // The old actor goes on.
      }
    } else {
      replies.dump(actor, socket);  // Without the plugin, which came from the host.
    }
  }
} catch (const ip::EndOfStream&) {  // NOLINT(bugprone-empty-catch): the host has finished.
}

void host(const char* plugin, int socket) {
  ip::Decoder replies;
  ip::Encoder requests(replies);
  const auto ask = [&](const Request& request) {
    requests.dump(request, socket);
    std::cout << "worker: " << replies.load<std::string>(socket) << '\n';
  };

  requests.dump(Request(ip::load_plugin(plugin).create<Actor>("Tally")), socket);
  ask(1.0);
  ask(2.0);

  std::cout << "Rebuild the plugin, and press Enter.\n" << std::flush;
  std::cin.get();
  ask(ip::load_plugin(plugin).type("Tally"));
  ask(4.0);

  requests.dump(Request(std::monostate()), socket);
  std::cout << "host: " << replies.load<ActorPointer>(socket)->step(3) << '\n';
}

pid_t start_worker(char** command, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  pid_t worker = 0;
  const int error = posix_spawnp(&worker, command[0], &actions, nullptr, command, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
  return worker;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 1) {
    work(STDIN_FILENO);
    return 0;
  }
  if (argc == 2) throw std::invalid_argument("usage: actors PLUGIN WORKER_COMMAND...");
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  const pid_t worker = start_worker(argv + 2, ends[1]);
  close(ends[1]);
  host(argv[1], ends[0]);
  close(ends[0]);
  int status = 0;
  return waitpid(worker, &status, 0) == worker && status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
