// One call to the agent in a machine. Both directions are in Connect's envelopes, with two more
// flags: 4 for the bytes of a file, and 8 by which the agent asks for its files to be stored.
// The first message is {call, request, environment, timeout_ms}.
//
// Code can forge whatever the agent says. That goes only to the sandbox's owner, in bounded pieces
// and under headers that the gateway chooses.
#pragma once

#include "gateway/api/e2b/access.h"
#include "gateway/http/envelopes.h"

namespace sandgate::api::e2b {

constexpr std::size_t kMaxMessageBytes = 16 * kMiB;

class AgentCall {
 public:
  struct Opening {
    std::string call;
    Json request = Json::object();
    Json environment = Json::object();
    Millis timeout = 0;  // 0 sets none.
  };
  struct Receiver {
    std::function<Status(std::string_view)> on_message;
    std::function<Status(std::string_view)> on_bytes;  // May be empty.
    std::function<void()> on_silence;                  // May be empty.
  };

  // `exchange` must outlive it.
  static Result<AgentCall> open(Run run, http::Exchange& exchange, const Opening& opening);

  Status send_bytes(std::string_view bytes);
  Status send_end();
  // Returns at the agent's last word. kUpstream means that the sandbox no longer runs.
  Status receive(const Receiver& receiver);
  // For a call that has one message for its answer.
  Result<std::string> answer();

 private:
  AgentCall(Run run, http::Exchange& exchange, Fd socket, Millis deadline)
      : run_(std::move(run)),
        exchange_(&exchange),
        socket_(std::move(socket)),
        deadline_(deadline) {}

  Status send(std::uint8_t flags, std::string_view content);
  Result<bool> wait(short events);
  Status take(std::uint8_t flags, std::string_view content, const Receiver& receiver);
  [[nodiscard]] Failure broken_off() const;

  Run run_;
  http::Exchange* exchange_;
  Fd socket_;
  Millis deadline_;
  bool has_saved_ = false;
  bool has_ended_ = false;
};

// Sends the call's one message as the reply.
Status answer_with_json(const Run& run, http::Exchange& exchange,
                        const AgentCall::Opening& opening);
// Fails once the client has left.
Status write_to_client(http::Exchange& exchange, std::string_view content_type,
                       std::string_view bytes);

}  // namespace sandgate::api::e2b
