// Calls to E2B, or to whatever speaks its protocol. They are made as E2B's own SDK makes them.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/json.h"
#include "executor/settings.h"
#include "gateway/execution/remote/fault.h"
#include "gateway/http/client/blocking_client.h"
#include "gateway/http/client/transport.h"

namespace sandgate::remote {

struct Request {
  http::Endpoint endpoint;
  std::string path;
  std::vector<std::string> headers;
  std::string body;
  std::string content_type = "application/json";
  bool may_repeat = true;  // After a refusal that may pass.
};

// A reply that is read while it arrives. Dropping it closes the connection.
class Reply {
 public:
  Reply(http::Transport& transport, Request request);

  // The bytes that have come within a moment, which may be none. Nothing once the reply is whole.
  // A refusal is kNotFound for 404, and any other failure is kUnavailable.
  Result<std::optional<std::string>> next();
  Result<std::string> whole(Millis timeout);
  // After an error: whether the service is sure not to have done what was asked.
  [[nodiscard]] bool was_refused() const { return was_refused_; }

 private:
  void begin();
  Result<std::optional<std::string>> read_on();

  http::Transport& transport_;
  const Request request_;
  const std::string no_key_;
  std::unique_ptr<http::Transfer> transfer_;
  int attempts_ = 0;
  bool may_pass_ = false;
  std::string refusal_;
  bool has_ended_ = false;
  bool was_refused_ = false;
};

// Thread-safe.
class Service {
 public:
  static Result<std::unique_ptr<Service>> start(const executor::RemoteSettings& settings);

  [[nodiscard]] const executor::RemoteSettings& settings() const { return settings_; }
  [[nodiscard]] http::Transport& transport() const { return *transport_; }
  // A call that carries the key. `body` may be null. Errors are as those of a Reply, and 409 is
  // kConflict.
  Result<Json> control(const char* method, const std::string& path, const Json& body = {});
  // One that cannot be killed now is kept for kill_overdue().
  void kill(const std::string& id);
  void kill_overdue();

 private:
  Service() = default;

  Result<http::WholeReply> send_patiently(const http::BlockingCall& call, bool may_repeat);

  executor::RemoteSettings settings_;
  http::Endpoint api_;
  std::unique_ptr<http::Transport> transport_;
  http::BlockingClient client_;
  std::mutex mutex_;
  std::vector<std::string> overdue_;
};

}  // namespace sandgate::remote
