#include "gateway/execution/egress/interception.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "common/text.h"
#include "executor/egress/proxy.h"
#include "gateway/http/wire.h"

namespace sandgate::egress {
namespace {

// Only a body of up to this size is searched for placeholders.
constexpr std::int64_t kMaxHeldBytes = 256 * kKiB;

std::vector<execution::Secret> to_mask(const BoundSecrets& bound) {
  std::vector<execution::Secret> secrets;
  for (const executor::BoundSecret& secret : bound) {
    secrets.push_back({.name = secret.name, .value = secret.value});
  }
  return secrets;
}

class Interception {
 public:
  Interception(Link& link, Intercepted& given, const http::TlsContext* tls)
      : link_(link),
        destination_(given.destination),
        is_tls_(given.is_tls),
        secrets_(secrets_for(link.policy(), destination_)),
        patterns_(execution::SecretPatterns::for_echoes(to_mask(secrets_))),
        client_(std::move(given.client), kIdleTimeout, tls) {
    client_.put_back(given.received);
    use_server(std::move(given.server));
  }

  void serve() {
    while (goes_on_ && client_.wait_for_data(steady_ms() + kIdleTimeout)) {
      has_replied_ = false;
      if (const Status served = exchange(); !served) {
        refuse(served.error());
        return;
      }
    }
  }

 private:
  void refuse(const Error& error) {
    if (error.code == Code::kForbidden) {
      link_.note_refusal(error.message);
    }
    if (!has_replied_) {
      client_.write({executor::refusal_reply(error)});
      client_.linger();
    }
  }

  void use_server(Fd socket) {
    server_watch_.emplace(link_, socket.get());
    server_.emplace(std::move(socket), kIdleTimeout, is_tls_ ? &link_.tls_for_calls() : nullptr,
                    destination_.host);
  }

  Status exchange() {
    TRY(MessageHead request, read_head(client_));
    TRY_OK(check(request));
    goes_on_ = !request.first_line.ends_with("1.0") &&
               !equals_ignoring_case(request.fields.header("Connection"), "close");
    if (!server_ || (is_server_used_ && server_->peer_left())) {
      TRY(Fd socket, link_.connect_to(destination_));
      use_server(std::move(socket));
    }
    is_server_used_ = true;
    const bool wants_body = !request.first_line.starts_with("HEAD ");
    if (const Status sent = pass_request(std::move(request)); !sent) {
      if (const std::string fault = server_->certificate_fault(); !fault.empty()) {
        return fail(Code::kForbidden, fmt::format("the certificate of {} is not trusted: {}",
                                                  destination_.text(), fault));
      }
      if (sent.error().code != Code::kUpstream) {
        return sent;
      }
      // A host that stops reading may have sent its reason.
      goes_on_ = false;
      server_->allow_reading_on();
      TRY_OK(pass_reply(wants_body));
      client_.linger();
      return {};
    }
    return pass_reply(wants_body);
  }

  // Many sites share an address and a certificate, so a request must not ask for another one.
  [[nodiscard]] Status check(const MessageHead& request) const {
    const std::vector<std::string_view> words = split(request.first_line, ' ');
    const auto is_host = [](const auto& header) {
      return equals_ignoring_case(header.name, "Host");
    };
    const auto named = executor::parse_destination(request.fields.header("Host"), 0);
    if (words.size() != 3 || !words[1].starts_with('/') || !looks_like_http(request.first_line) ||
        std::ranges::count_if(request.fields.headers, is_host) != 1 || !named ||
        named->host != destination_.host) {
      return fail(
          Code::kForbidden,
          fmt::format(
              "a secret is bound to {}, so a request to it must be HTTP/1.1 and name that host",
              destination_.text()));
    }
    if (equals_ignoring_case(request.fields.header("Upgrade"), "websocket")) {
      return fail(Code::kForbidden,
                  fmt::format("a secret is bound to {}, so no WebSocket can be opened to it",
                              destination_.text()));
    }
    return {};
  }

  // Anyone on the way could read it, and http:// is easily typed for https://.
  [[nodiscard]] Status check_plain_use(const std::vector<std::string>& used) const {
    for (const executor::BoundSecret& secret : secrets_) {
      std::vector<executor::HostRule> with_port = secret.hosts;
      std::erase_if(with_port, [](const executor::HostRule& rule) {
        return rule.destination.port == 0 || rule.destination.port == executor::kHttpsPort;
      });
      if (!is_tls_ && std::ranges::count(used, secret.name) > 0 &&
          !is_listed(with_port, destination_)) {
        return fail(
            Code::kForbidden,
            fmt::format("the secret {} is sent to {} only over HTTPS. To allow plain HTTP, name "
                        "the host with its port in the secret's hosts",
                        secret.name, destination_.host));
      }
    }
    return {};
  }

  Status pass_request(MessageHead head) {
    const bool states_length = !head.fields.header("Content-Length").empty();
    TRY(const http::Framing framing, take_framing(head));
    if (equals_ignoring_case(head.fields.header("Expect"), "100-continue")) {
      client_.write({"HTTP/1.1 100 Continue\r\n\r\n"});
    }
    for (const char* name :
         {"Expect", "Upgrade", "HTTP2-Settings", "Connection", "Accept-Encoding", "TE"}) {
      head.remove(name);
    }
    head.add("Accept-Encoding", "identity");
    TRY(const std::vector<std::string> used, substitute_in_head(head, secrets_));
    TRY_OK(check_plain_use(used));

    std::string held;
    bool is_streaming = false;
    TRY_OK(read_framed_body(client_, framing, kAnyBody, [&](std::string_view piece) -> Status {
      held += piece;
      if (!is_streaming && std::ssize(held) > kMaxHeldBytes) {
        is_streaming = true;
        framing.is_chunked ? head.add("Transfer-Encoding", "chunked")
                           : head.add("Content-Length", std::to_string(framing.length));
        TRY_OK(status_of(server_->write({head.text()})));
      }
      if (!is_streaming) {
        return {};
      }
      const std::string bytes = std::exchange(held, {});
      return write_body(*server_, bytes, framing.is_chunked);
    }));
    if (is_streaming) {
      return status_of(!framing.is_chunked || http::write_chunk(*server_, ""));
    }
    if (!framing.is_encoded()) {
      TRY_OK(
          check_plain_use(substitute_in_body(held, head.fields.header("Content-Type"), secrets_)));
    }
    if (states_length || framing.is_chunked) {
      head.add("Content-Length", std::to_string(held.size()));
    }
    return status_of(server_->write({head.text(), held}));
  }

  Status pass_reply(bool wants_body) {
    MaskedReply reply(*server_, client_, patterns_);
    Status passed = reply.pass_on(wants_body, goes_on_);
    has_replied_ = reply.has_begun();
    if (!reply.server_stays()) {
      server_.reset();
      server_watch_.reset();
    }
    return passed;
  }

  Link& link_;
  const executor::Destination destination_;
  const bool is_tls_;
  const BoundSecrets secrets_;
  const execution::SecretPatterns patterns_;
  http::Connection client_;
  std::optional<Link::Watch> server_watch_;
  std::optional<http::Connection> server_;
  bool is_server_used_ = false;
  bool goes_on_ = true;
  bool has_replied_ = false;
};

}  // namespace

Status intercept(Link& link, Intercepted connection) {
  std::shared_ptr<const http::TlsContext> tls;
  if (connection.is_tls) {
    TRY(tls, link.tls_as(connection.destination));
  }
  Interception(link, connection, tls.get()).serve();
  return {};
}

}  // namespace sandgate::egress
