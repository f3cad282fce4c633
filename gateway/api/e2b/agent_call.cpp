#include "gateway/api/e2b/agent_call.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "gateway/api/e2b/errors.h"
#include "gateway/http/budget.h"

namespace sandgate::api::e2b {
namespace {

constexpr std::uint8_t kBytesEnvelope = 4;
constexpr std::uint8_t kSaveEnvelope = 8;
constexpr int kCheckInterval = 100;
constexpr std::size_t kReadBytes = 65'536;
constexpr std::size_t kMaxEndValues = 16;
// Below the idle timeouts of usual proxies.
constexpr Millis kSilence = 25 * kSecond;

}  // namespace

Result<AgentCall> AgentCall::open(Run run, http::Exchange& exchange, const Opening& opening) {
  TRY(Fd socket, run->machine->open_call());
  AgentCall call(std::move(run), exchange, std::move(socket),
                 opening.timeout > 0 ? steady_ms() + opening.timeout : INT64_MAX);
  const Json first = Json::object({{"call", opening.call},
                                   {"request", opening.request},
                                   {"environment", opening.environment},
                                   {"timeout_ms", opening.timeout}});
  TRY_OK(call.send(http::kMessageEnvelope, first.dump()));
  return call;
}

Status AgentCall::send_bytes(std::string_view bytes) { return send(kBytesEnvelope, bytes); }

Status AgentCall::send_end() { return send(http::kLastEnvelope, "{}"); }

Status AgentCall::send(std::uint8_t flags, std::string_view content) {
  const std::string framed = http::envelope(flags, content);
  for (std::string_view unsent = framed; !unsent.empty();) {
    const ssize_t size =
        ::send(socket_.get(), unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size >= 0) {
      unsent.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      TRY_OK(wait(POLLOUT));
    } else {
      TRY_OK(answer());  // An agent that stops reading has said why.
      return broken_off();
    }
  }
  return {};
}

Result<bool> AgentCall::wait(short events) {
  pollfd watched{.fd = socket_.get(), .events = events};
  const bool is_ready = poll(&watched, 1, kCheckInterval) > 0;
  if (run_->is_over) {
    return broken_off();
  }
  if (exchange_->client_left()) {
    return fail(Code::kCancelled, "The call was cancelled");
  }
  if (steady_ms() >= deadline_) {
    return fail(Code::kTimeout, "The call has run past its timeout");
  }
  return is_ready;
}

Failure AgentCall::broken_off() const {
  // The end of a sandbox shows a moment after that of its sockets.
  for (int count = 0; count < kCheckInterval && !run_->is_over && run_->machine->is_alive();
       ++count) {
    sleep_ms(2);
  }
  return fail(Code::kUpstream,
              run_->is_over || !run_->machine->is_alive()
                  ? "The sandbox was not found running. During the call, the sandbox was killed or "
                    "reached its end of life, or it was paused"
                  : "The sandbox's agent has dropped the call");
}

Status AgentCall::take(std::uint8_t flags, std::string_view content, const Receiver& receiver) {
  if (has_ended_) {
    return {};
  }
  if (flags == http::kMessageEnvelope) {
    return receiver.on_message(content);
  }
  if (flags == kBytesEnvelope && receiver.on_bytes) {
    return receiver.on_bytes(content);
  }
  if (flags == kSaveEnvelope && !std::exchange(has_saved_, true)) {
    return run_->machine->save();
  }
  const Result<Json> end = Json::parse(content, kMaxEndValues);
  if (flags != http::kLastEnvelope || !end) {
    return broken_off();
  }
  has_ended_ = true;
  return end->has("error") ? Failure(error_from((*end)["error"])) : Status();
}

Status AgentCall::receive(const Receiver& receiver) {
  http::EnvelopeReader reader(kMaxMessageBytes);
  std::string piece(kReadBytes, '\0');
  std::size_t counted_bytes = kReadBytes;
  for (Millis quiet_until = steady_ms() + kSilence; !has_ended_;) {
    TRY(const bool is_ready, wait(POLLIN));
    if (steady_ms() >= quiet_until && receiver.on_silence) {
      quiet_until = steady_ms() + kSilence;
      receiver.on_silence();
    }
    if (!is_ready) {
      continue;
    }
    const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (size <= 0) {
      return broken_off();
    }
    TRY_OK(reader.feed({piece.data(), static_cast<std::size_t>(size)},
                       [&](std::uint8_t flags, std::string_view content) {
                         return take(flags, content, receiver);
                       }));
    if (const std::size_t held = reader.unread_bytes(); held > counted_bytes) {
      TRY_OK(exchange_->memory().grow(2 * static_cast<std::int64_t>(held - counted_bytes)));
      counted_bytes = held;
    }
  }
  return {};
}

Result<std::string> AgentCall::answer() {
  std::string message;
  TRY_OK(receive({.on_message = [&message](std::string_view content) {
    message = content;
    return Status();
  }}));
  return message;
}

Status answer_with_json(const Run& run, http::Exchange& exchange,
                        const AgentCall::Opening& opening) {
  TRY(AgentCall call, AgentCall::open(run, exchange, opening));
  TRY(const std::string message, call.answer());
  exchange.send(200, "application/json", message);
  return {};
}

Status write_to_client(http::Exchange& exchange, std::string_view content_type,
                       std::string_view bytes) {
  if (!exchange.has_replied()) {
    exchange.begin_stream(content_type);
  }
  return exchange.write(bytes) ? Status() : fail(Code::kCancelled, "The client has left");
}

}  // namespace sandgate::api::e2b
