// What the connections of one execution share in the egress process.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "common/fd.h"
#include "executor/egress/certificates.h"
#include "executor/egress/policy.h"
#include "gateway/http/tls.h"

namespace sandgate::egress {

struct Trust {
  executor::Identity authority;
  std::shared_ptr<const http::TlsContext> for_calls;
};

// Thread-safe. Threads may keep it for the length of a name lookup after its end.
class Link {
 public:
  // While one lives, the end of the execution shuts its socket down, and so ends any wait on it.
  class Watch {
   public:
    Watch(Link& link, int socket);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Link& link_;
    Fd copy_;  // The number stays ours, whenever the socket's owner closes it.
  };

  Link(Fd gateway, executor::EgressPolicy policy, const Trust& trust)
      : gateway_(std::move(gateway)), policy_(std::move(policy)), trust_(trust) {}

  [[nodiscard]] int gateway() const { return gateway_.get(); }
  [[nodiscard]] const executor::EgressPolicy& policy() const { return policy_; }
  [[nodiscard]] const http::TlsContext& tls_for_calls() const { return *trust_.for_calls; }
  Result<std::shared_ptr<const http::TlsContext>> tls_as(const executor::Destination& host) const;

  // Checks the policy first. The socket does not block.
  Result<Fd> connect_to(const executor::Destination& destination);
  // Tells the gateway, for the run's standard error.
  void note_refusal(const std::string& message);
  void end();

 private:
  Fd gateway_;
  const executor::EgressPolicy policy_;
  const Trust& trust_;
  std::mutex mutex_;
  std::set<std::string> refusals_;
  std::set<int> sockets_;
  bool has_ended_ = false;
};

}  // namespace sandgate::egress
