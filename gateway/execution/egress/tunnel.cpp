#include "gateway/execution/egress/tunnel.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <array>

#include "executor/egress/flow.h"
#include "executor/egress/proxy.h"
#include "gateway/execution/egress/interception.h"

namespace sandgate::egress {
namespace {

using executor::Destination;
using executor::Flow;
using executor::kHttpPort;
using executor::kHttpsPort;
using executor::parse_destination;
using executor::parse_head;
using executor::RequestHead;
using executor::tls_record_size;
using executor::tls_server_name;

constexpr char kTlsHandshake = 22;

// Which of the two is ready. Neither is, once the time is up.
std::pair<bool, bool> wait_for_either(pollfd first, pollfd second, Millis timeout) {
  std::array<pollfd, 2> watched{first, second};
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), static_cast<int>(timeout)));
  return {watched[0].revents != 0, watched[1].revents != 0};
}

class Tunnel {
 public:
  Tunnel(Link& link, Fd client) : link_(link), client_(std::move(client)) {}

  void serve() {
    const Link::Watch watch(link_, client_.get());
    const int on = 1;
    setsockopt(client_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (const Status served = open_and_relay(); !served) {
      if (served.error().code == Code::kForbidden) {
        link_.note_refusal(served.error().message);
      }
      send_to_client(executor::refusal_reply(served.error()));
    }
  }

 private:
  Status open_and_relay() {
    TRY(const RequestHead head, peek_head());
    received_.erase(0, received_.find(kEndOfHead) + kEndOfHead.size());
    return head.method == "CONNECT" ? serve_connect(head) : serve_plain_request(head);
  }

  Status serve_connect(const RequestHead& head) {
    TRY(const Destination destination, parse_destination(head.target, kHttpsPort));
    TRY(server_, link_.connect_to(destination));
    send_to_client("HTTP/1.1 200 Connected\r\n\r\n");
    if (has_secret_for(destination)) {
      const std::string opening = peek_opening();
      const bool is_tls = opening.starts_with(kTlsHandshake) && received_.empty();
      if (is_tls || looks_like_http(opening)) {
        return hand_to_interception(destination, is_tls);
      }
    }
    if (!destination.is_address) {
      TRY_OK(check_server_name(destination));
    }
    relay();
    return {};
  }

  Status serve_plain_request(const RequestHead& head) {
    if (!head.target.starts_with("http://")) {
      return fail(Code::kInvalid, "the proxy takes CONNECT, or a whole http:// URL");
    }
    TRY(const executor::Url url, executor::parse_url(head.target));
    TRY(server_, link_.connect_to(url.destination));
    Destination shown = url.destination;
    shown.port = shown.port == kHttpPort ? 0 : shown.port;
    received_.insert(0, fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n{}\r\n",
                                    head.method, url.path, shown.text(), head.other_headers));
    if (has_secret_for(url.destination)) {
      return hand_to_interception(url.destination, false);
    }
    relay();
    return {};
  }

  [[nodiscard]] bool has_secret_for(const Destination& destination) const {
    return !secrets_for(link_.policy(), destination).empty();
  }

  Status hand_to_interception(const Destination& destination, bool is_tls) {
    return intercept(link_, {.destination = destination,
                             .is_tls = is_tls,
                             .client = std::move(client_),
                             .received = std::move(received_),
                             .server = std::move(server_)});
  }

  // The client's first bytes, which stay unread. Empty if the server speaks first.
  std::string peek_opening() {
    if (!received_.empty() ||
        !wait_for_either({client_.get(), POLLIN}, {server_.get(), POLLIN}, kIdleTimeout).first) {
      return received_;
    }
    std::string opening(kMaxHeadBytes, '\0');
    const ssize_t size = recv(client_.get(), opening.data(), opening.size(), MSG_PEEK);
    opening.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    return opening;
  }

  // Many sites share an address, so a tunnel to an allowed name must not ask for another site.
  // The client names the site in its first bytes: as the TLS server name (SNI), or in the Host
  // header of plain HTTP. Other protocols name no site, and pass on ports other than 80 and 443.
  Status check_server_name(const Destination& destination) {
    const bool is_web = destination.port == kHttpPort || destination.port == kHttpsPort;
    if (received_.empty()) {
      const auto [client, server] = wait_for_either(
          {client_.get(), POLLIN}, {is_web ? -1 : server_.get(), POLLIN}, kIdleTimeout);
      if (server && !client) {
        return {};  // The server speaks first, as in SSH or SMTP, so this is neither TLS nor HTTP.
      }
      TRY_OK(read_more());
    }
    std::optional<std::string> named = destination.host;
    if (received_.front() == kTlsHandshake || destination.port == kHttpsPort) {
      TRY(named, read_tls_server_name());
    } else if (is_web) {
      TRY(named, read_host_header());
    }
    if (named != destination.host) {
      return fail(Code::kForbidden,
                  fmt::format("a tunnel to {} must name that host in TLS or HTTP; see {}",
                              destination.text(), link_.policy().setting));
    }
    return {};
  }

  Result<std::optional<std::string>> read_tls_server_name() {
    while (received_.front() == kTlsHandshake &&
           received_.size() < tls_record_size(received_).value_or(kMaxHeadBytes)) {
      TRY_OK(read_more());
    }
    return tls_server_name(received_);
  }

  Result<std::optional<std::string>> read_host_header() {
    TRY(const RequestHead head, peek_head());
    if (head.hosts.size() != 1 || !head.target.starts_with('/')) {
      return std::nullopt;
    }
    TRY(const Destination named, parse_destination(head.hosts.front(), kHttpPort));
    return named.host;
  }

  Result<RequestHead> peek_head() {
    while (!received_.contains(kEndOfHead)) {
      TRY_OK(read_more());
    }
    return parse_head(std::string_view(received_).substr(0, received_.find(kEndOfHead)));
  }

  Status read_more() {
    if (received_.size() > kMaxHeadBytes) {
      return fail(Code::kInvalid, "the request's head is too long");
    }
    std::array<char, 4096> chunk{};
    const bool is_ready = wait_for_either({client_.get(), POLLIN}, {-1}, kIdleTimeout).first;
    const ssize_t size = is_ready ? recv(client_.get(), chunk.data(), chunk.size(), 0) : 0;
    if (size <= 0) {
      return fail(Code::kTooSlow, "the request is incomplete");
    }
    received_.append(chunk.data(), static_cast<std::size_t>(size));
    return {};
  }

  void relay() {
    const Link::Watch watch(link_, server_.get());
    Flow out{.from = client_.get(), .to = server_.get(), .pending = std::move(received_)};
    Flow in{.from = server_.get(), .to = client_.get()};
    while (!out.has_ended || !in.has_ended) {
      const auto [can_send, can_receive] = wait_for_either(out.wanted(), in.wanted(), kIdleTimeout);
      // A server that stops reading may still have an answer on its way.
      if (can_send && !out.advance()) {
        out = Flow{.has_ended = true};
      }
      if ((!can_send && !can_receive) || (can_receive && !in.advance())) {
        return;
      }
    }
  }

  void send_to_client(std::string_view text) {
    send(client_.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }

  Link& link_;
  Fd client_;
  Fd server_;
  std::string received_;
};

}  // namespace

void serve_client(Link& link, Fd client) { Tunnel(link, std::move(client)).serve(); }

}  // namespace sandgate::egress
