// PID 1 under gVisor. It does for the guest what init does for a sandbox on the host's kernel, and
// leads the guest's two ports to the gateway. The host relies on it for no limit.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "executor/egress/flow.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr int kCountInterval = 25;
constexpr std::size_t kMaxRelays = 256;

struct Relay {
  Fd client;
  Fd gateway;
  Flow out{.from = client.get(), .to = gateway.get()};
  Flow in{.from = gateway.get(), .to = client.get()};

  // False once it is over.
  bool advance(bool can_send, bool can_receive) {
    if (can_send && !out.advance()) {
      out = Flow{.has_ended = true};
    }
    return (!can_receive || in.advance()) && !in.has_ended;
  }
};

class Guest {
 public:
  Status start() {
    TRY(host_, checked_fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, kJobSocket), "dup"));
    TRY(const Fd null, checked_fd(open("/dev/null", O_RDWR), "opening /dev/null"));
    TRY_OK(checked(dup2(null.get(), STDIN_FILENO), "dup2"));
    TRY(Message setup, receive_message(host_.get(), kForever));
    TRY(const Policy policy, make_policy(setup.body));
    kind_ = static_cast<Runner>(setup.body["runner"].as_int());
    max_threads_ = setup.body["processes"].as_int();
    exit_pipe_ = std::move(setup.descriptors.at(1));
    crowding_ = std::move(setup.descriptors.at(3));
    TRY(proxy_, listen_on(kProxyPort));
    TRY(installer_, listen_on(kInstallPort));

    const SandboxEnds ends{.job = std::move(setup.descriptors.at(0)),
                           .output = Fd(dup(STDOUT_FILENO)),
                           .errors = Fd(dup(STDERR_FILENO))};
    TRY(runner_, fork_runner(policy, kind_, ends, Fd()));
    if (kind_ == Runner::kSession && fork() == 0) {
      (void)run_launcher(policy, ends, Fd(), setup.descriptors.at(2).get());
      _exit(kSetupFailed);
    }
    signal(SIGPIPE, SIG_IGN);
    TRY(children_, watch_children());
    return {};
  }

  Status serve() {
    while (true) {
      reap();
      std::vector<pollfd> watched{{host_.get(), POLLIN},
                                  {proxy_.get(), POLLIN},
                                  {installer_.get(), POLLIN},
                                  {children_.get(), POLLIN}};
      const std::size_t first_relay = watched.size();
      for (const Relay& relay : relays_) {
        watched.insert(watched.end(), {relay.out.wanted(), relay.in.wanted()});
      }
      // A machine goes on at the limit, where only its next thread is refused.
      const bool counts = is_claimed_ && crowding_ && kind_ != Runner::kMachine;
      TRY_OK(checked(
          TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), counts ? kCountInterval : -1)),
          "poll"));
      if (counts) {
        count_threads();
      }
      std::size_t next = first_relay;
      for (auto relay = relays_.begin(); relay != relays_.end(); next += 2) {
        const bool goes_on =
            relay->advance(watched[next].revents != 0, watched[next + 1].revents != 0);
        relay = goes_on ? std::next(relay) : relays_.erase(relay);
      }
      if (watched[0].revents != 0) {
        TRY_OK(take_order());
      }
      if (watched[1].revents != 0) {
        accept_on(proxy_, "proxy");
      }
      if (watched[2].revents != 0) {
        accept_on(installer_, "installer");
      }
    }
  }

 private:
  void reap() {
    clear_signal(children_);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == runner_) {
        report_exit(exit_pipe_.get(), status);
      }
    }
  }

  // RLIMIT_NPROC does the limiting. This only lets the gateway name the limit.
  void count_threads() {
    struct sysinfo now{};
    if (sysinfo(&now) == 0 && now.procs - 1 > max_threads_) {
      (void)write_all(crowding_.get(), "!");
      crowding_.reset();
    }
  }

  Status take_order() {
    TRY(const Message order, receive_message(host_.get(), 0));
    if (std::exchange(is_claimed_, true)) {
      kill(static_cast<pid_t>(order.body["pid"].as_int()), SIGINT);
      return {};
    }
    // gVisor keeps what it has seen of the root, so a mount of the host's there would not show.
    TRY_OK(show_workspace_at(kWorkspacePaths[1]));
    TRY_OK(kind_ == Runner::kMachine ? show_workspace_at(kHomeFolder) : Status());
    return send_message(host_.get(), Json::object());
  }

  static Status show_workspace_at(const char* path) {
    return checked(mount(kWorkspacePaths[0], path, nullptr, MS_BIND, nullptr), path);
  }

  void accept_on(const Fd& listener, const char* name) {
    Fd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    Fd gateway(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_un address = unix_address(fmt::format("{}/{}", kWorkFolder, name));
    if (client && relays_.size() < kMaxRelays &&
        connect(gateway.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      relays_.push_back({.client = std::move(client), .gateway = std::move(gateway)});
    }
  }

  Fd host_;
  Fd exit_pipe_;
  Fd crowding_;
  Fd proxy_;
  Fd installer_;
  Fd children_;
  Runner kind_ = Runner::kCommand;
  pid_t runner_ = 0;
  std::int64_t max_threads_ = 0;
  bool is_claimed_ = false;
  std::list<Relay> relays_;
};

}  // namespace

Status run_guest() {
  Guest guest;
  TRY_OK(guest.start());
  return guest.serve();
}

}  // namespace sandgate::executor

#ifdef __SANITIZE_ADDRESS__
// In the guest, the preloaded library comes before ASan's. It replaces nothing that ASan needs.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
#endif
