// The one way out of a sandbox. The gateway accepts on a socket inside the sandbox's own network,
// and hands each connection, unread, to the egress process: see gateway/execution/egress/.
#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/fd.h"
#include "common/json.h"
#include "executor/egress/certificates.h"
#include "executor/egress/policy.h"

namespace sandgate::executor {

// The server's own program becomes the egress process when it is started under this name.
constexpr const char* kEgressProgramName = "sandgate-egress";

Json to_json(const EgressPolicy& policy);
Result<EgressPolicy> policy_from_json(const Json& described);
// What the proxy answers in place of a host.
std::string refusal_reply(const Error& error);

// It is started on first use, and again if it has died. Thread-safe.
class EgressProcess {
 public:
  // A server that runs as root has it run as `uid`.
  static Result<std::unique_ptr<EgressProcess>> create(std::int64_t uid);
  ~EgressProcess();

  [[nodiscard]] const std::string& certificate() const { return authority_.certificate; }
  // The socket on which it takes connections under this policy. Closing it ends them.
  Result<Fd> open_link(const EgressPolicy& policy, const std::string& account_id);

 private:
  EgressProcess() = default;
  Status start();

  Identity authority_;
  std::int64_t uid_ = 0;
  std::mutex mutex_;
  Fd socket_;
  std::vector<ino_t> resolver_files_;
  std::vector<pid_t> children_;  // One that was replaced serves its links to their end.
};

// For one execution. Destruction ends its connections.
class Proxy {
 public:
  Proxy(EgressProcess& process, EgressPolicy policy, std::string account_id);

  [[nodiscard]] const EgressPolicy& policy() const { return policy_; }
  // Returns at once.
  void serve(Fd client);
  // The first few different ones, since clients often hide what a proxy said.
  std::vector<std::string> refusals();

 private:
  Status hand_over(const Fd& client);

  EgressProcess& process_;
  EgressPolicy policy_;
  std::string account_id_;
  Fd link_;
  std::vector<std::string> refusals_;
};

}  // namespace sandgate::executor
