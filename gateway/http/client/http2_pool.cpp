#include "gateway/http/client/http2_pool.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/address_lookup.h"
#include "common/config.h"
#include "gateway/http/socket_watch.h"

namespace sandgate::http {
namespace {

constexpr std::int64_t kSparePlaces = 200;
constexpr std::int64_t kMostOpeningAtOnce = 2;
constexpr Millis kOpeningTimeout = 3 * kSecond;
constexpr Millis kFrameWriteTimeout = 30 * kSecond;
constexpr Millis kPauseAfterFailure = 5 * kMinute;

// Only libcurl knows the rules of proxies.
bool may_need_proxy(const Endpoint& endpoint) {
  static const bool has_proxy = !(environment("https_proxy") + environment("HTTPS_PROXY") +
                                  environment("all_proxy") + environment("ALL_PROXY"))
                                     .empty();
  return has_proxy && !endpoint.is_loopback;
}

// A large body would hold up the other calls of its connection.
bool suits_http2(const PendingCall& call) {
  return call.endpoint.base_url.starts_with("https://") && !may_need_proxy(call.endpoint) &&
         std::ssize(call.body) <= kMostBytesOnLoop;
}

Http2Origin origin_of(const Endpoint& endpoint) {
  const ParsedUrl url(endpoint.base_url);
  const std::string host = url.part(CURLUPART_HOST).value_or("");
  const std::optional<std::string> port = url.part(CURLUPART_PORT);
  const std::string path = url.part(CURLUPART_PATH).value_or("");
  return {.host = host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
          .port = port.value_or("443"),
          .authority = port ? host + ":" + *port : host,
          .base_path = path == "/" ? "" : path};
}

// It blocks.
Fd connect_to(const Http2Origin& origin) {
  const AddressList found = look_up_addresses(origin.host, origin.port.c_str());
  const Millis deadline = steady_ms() + 2 * kOpeningTimeout;
  for (const addrinfo* address = found.get(); address != nullptr && steady_ms() < deadline;
       address = address->ai_next) {
    Fd link(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval timeout{.tv_sec = kOpeningTimeout / kSecond};
    const int on = 1;
    setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(link.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(link.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(link.get(), address->ai_addr, address->ai_addrlen) == 0) {
      return link;
    }
  }
  return {};
}

}  // namespace

bool Http2Pool::begin(TransferState& transfer) {
  if (!suits_http2(*transfer.call)) {
    return false;
  }
  Site& site = site_of(transfer.call->endpoint);
  bool was_taken = false;
  std::int64_t places = 0;
  std::int64_t opening = 0;
  for (Http2Connection& connection : site.connections) {
    was_taken = was_taken || (connection.free_places() > 0 && connection.begin(transfer));
    places += connection.free_places();
    opening += connection.has_been_ready() ? 0 : 1;
  }
  // The first one shows whether the provider takes HTTP/2 at all.
  const std::int64_t most_opening = opening < std::ssize(site.connections) ? kMostOpeningAtOnce : 1;
  if (places < kSparePlaces && opening < most_opening && steady_ms() >= site.next_try_at) {
    open_connection(site);
  }
  return was_taken;
}

Http2Pool::Site& Http2Pool::site_of(const Endpoint& endpoint) {
  const auto [site, is_new] = sites_.try_emplace(endpoint.base_url);
  if (is_new) {
    site->second.origin = origin_of(endpoint);
    site->second.ca_file = endpoint.ca_file;
  }
  return site->second;
}

void Http2Pool::open_connection(Site& site) {
  const auto http2 = site.connections.emplace(site.connections.end(), site.origin, owner_);
  const auto forget = [this, &site, http2] {
    if (!http2->has_been_ready()) {
      site.next_try_at = steady_ms() + kPauseAfterFailure;
    }
    site.connections.erase(http2);
    report_if_closed();
  };
  const auto body = [&site, http2, forget] {
    connect_and_serve(site, *http2);
    forget();
  };
  if (!loop_.spawn(body)) {
    forget();
  }
}

void Http2Pool::connect_and_serve(Site& site, Http2Connection& http2) {
  Fd socket;
  try {
    if (!site.tls) {
      site.tls =
          off_loop([&] { return TlsContext::for_http2_calls(site.ca_file); }).value_or(nullptr);
    }
    socket = off_loop([&] { return connect_to(site.origin); });
  } catch (const std::bad_alloc&) {
    return;
  }
  if (!socket || !site.tls) {
    return;
  }
  Connection connection(std::move(socket), kFrameWriteTimeout, site.tls.get(), site.origin.host);
  SocketWatch watch(connection.socket());
  connection.use_watch(watch);
  if (watch.is_working() && connection.agree_on_http2(steady_ms() + kOpeningTimeout)) {
    http2.serve(connection);
  }
}

void Http2Pool::close(std::function<void()> closed) {
  closed_ = std::move(closed);
  for (auto& [url, site] : sites_) {
    std::ranges::for_each(site.connections, &Http2Connection::retire);
  }
  report_if_closed();
}

void Http2Pool::report_if_closed() {
  const auto is_closed = [](const auto& site) { return site.second.connections.empty(); };
  if (closed_ && std::ranges::all_of(sites_, is_closed)) {
    std::exchange(closed_, nullptr)();
  }
}

}  // namespace sandgate::http
