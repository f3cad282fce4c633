#include "gateway/execution/egress/program.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <system_error>
#include <thread>

#include "common/config.h"
#include "executor/egress/proxy.h"
#include "executor/subprocess.h"
#include "executor/wire.h"
#include "gateway/execution/egress/lockdown.h"
#include "gateway/execution/egress/tunnel.h"

namespace sandgate::egress {
namespace {

constexpr int kMaxConnections = 64;
constexpr int kMaxConnectionsOfAccount = 256;
constexpr int kMaxConnectionsOfAll = 1024;
constexpr std::size_t kMaxPolicyBytes = 4 * kMiB;

// The connections of all executions. Each takes a thread and four descriptors.
class OpenConnections {
 public:
  Status add(const Link& link, const std::string& account_id) {
    const std::lock_guard lock(mutex_);
    if (by_link_.count(&link) >= kMaxConnections) {
      return fail(Code::kUnavailable, "too many connections are open");
    }
    if (by_link_.size() >= kMaxConnectionsOfAll) {
      return fail(Code::kUnavailable, "too many connections are open on this server");
    }
    if (by_account_.count(account_id) >= kMaxConnectionsOfAccount) {
      return fail(
          Code::kUnavailable,
          fmt::format("this account's executions have {} connections open, which is the limit",
                      kMaxConnectionsOfAccount));
    }
    by_link_.insert(&link);
    by_account_.insert(account_id);
    return {};
  }

  void remove(const Link& link, const std::string& account_id) {
    const std::lock_guard lock(mutex_);
    by_link_.erase(by_link_.find(&link));
    by_account_.erase(by_account_.find(account_id));
  }

 private:
  std::mutex mutex_;
  std::multiset<const Link*> by_link_;
  std::multiset<std::string> by_account_;
};

// It is never destroyed, since threads may still use it while the process exits.
class Program {
 public:
  Status start() {
    TRY(const executor::Message setup,
        executor::receive_message(executor::kFirstInheritedSocket, executor::kForever));
    trust_.authority = {.certificate = setup.body["certificate"].as_string(),
                        .key = setup.body["key"].as_string()};
    TRY(trust_.for_calls, http::TlsContext::for_calls());
    return lock_down(setup.body["uid"].as_int());
  }

  void serve() {
    std::vector<pollfd> watched{{executor::kFirstInheritedSocket, POLLIN}};
    while (watched[0].fd >= 0 || !links_.empty()) {
      watched.resize(1);
      for (const auto& [socket, served] : links_) {
        watched.push_back({socket, POLLIN});
      }
      TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
      for (std::size_t index = 1; index < watched.size(); ++index) {
        if (watched[index].revents != 0) {
          take_client(watched[index].fd);
        }
      }
      if (watched[0].revents != 0 && !take_link()) {
        shutdown(std::exchange(watched[0].fd, -1), SHUT_RDWR);
      }
    }
  }

 private:
  struct Served {
    std::shared_ptr<Link> link;
    std::string account_id;
  };

  Status take_link() {
    TRY(executor::Message request, executor::receive_message(executor::kFirstInheritedSocket, 0));
    TRY(const std::string text, read_all(request.descriptors.at(1).get(), kMaxPolicyBytes));
    TRY(const Json described, Json::parse(text));
    TRY(executor::EgressPolicy policy, executor::policy_from_json(described));
    const auto link =
        std::make_shared<Link>(std::move(request.descriptors[0]), std::move(policy), trust_);
    links_[link->gateway()] = {.link = link, .account_id = request.body["account"].as_string()};
    return {};
  }

  void take_client(int socket) {
    const Served served = links_.at(socket);
    Result<executor::Message> request = executor::receive_message(socket, 0);
    if (!request) {
      shutdown(socket, SHUT_RDWR);
      served.link->end();
      links_.erase(socket);
      return;
    }
    Fd& client = request->descriptors.at(0);
    if (const Status added = open_.add(*served.link, served.account_id); !added) {
      served.link->note_refusal(added.error().message);
      const std::string text = executor::refusal_reply(added.error());
      send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
      return;
    }
    try {
      std::thread([this, served, client = std::move(client)]() mutable {
        serve_client(*served.link, std::move(client));
        open_.remove(*served.link, served.account_id);
      }).detach();
    } catch (const std::system_error&) {
      open_.remove(*served.link, served.account_id);
    }
  }

  Trust trust_;
  std::map<int, Served> links_;  // By the gateway's socket.
  OpenConnections open_;
};

}  // namespace

int run_program() {
  signal(SIGPIPE, SIG_IGN);
  Program program;
  if (const Status started = program.start(); !started) {
    fmt::print(stderr, "{}: {}\n", executor::kEgressProgramName, started.error().message);
    return 1;
  }
  program.serve();
  _exit(0);
}

}  // namespace sandgate::egress
