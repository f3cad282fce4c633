#include "gateway/http/server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <list>
#include <thread>

#include "common/log.h"
#include "gateway/http/dispatcher.h"
#include "gateway/http/errors.h"
#include "gateway/http/listener.h"
#include "gateway/http/socket_watch.h"
#include "gateway/http/wire.h"

namespace sandgate::http {
namespace {

// A connection this new may have its request on the way, so it is not closed to make room.
constexpr Millis kNewcomerGrace = 100;
// The time that cancelled requests get to settle and to tell their clients why they ended.
constexpr std::chrono::seconds kLastReplyWait{5};

constexpr std::chrono::milliseconds kLastRequestWait{500};

// For refusals that come before there is a request.
void refuse(Connection& connection, int status, const Error& error) {
  const std::string body = openai_error(error).dump();
  std::vector<RequestHead::Header> headers = {{"Content-Type", "application/json"},
                                              {"Content-Length", std::to_string(body.size())},
                                              {"Connection", "close"}};
  if (error.code == Code::kUnavailable) {
    headers.push_back({"Retry-After", "1"});
  }
  connection.write({format_reply_head(status, headers), body});
}

class FiberServer : public Server {
 public:
  FiberServer(std::unique_ptr<Listener> listener, const Settings& settings, MemoryBudget& budget,
              base::Metrics& metrics)
      : listener_(std::move(listener)), settings_(settings), budget_(budget), metrics_(metrics) {
    metrics.add_gauge("connections", "Open client connections", [this] {
      const std::lock_guard lock(mutex_);
      return std::ssize(waiting_) + std::ssize(busy_);
    });
    metrics.add_gauge("max_connections", "The most client connections, as descriptors allow",
                      [&settings] { return settings.max_connections; });
    metrics.add_gauge("memory_budget_used_bytes", "The part of the memory budget in use",
                      [&budget] { return budget.used(); });
  }

  [[nodiscard]] int port() const override { return listener_->port(); }

  void start(const Routes& routes) override {
    dispatcher_.emplace(routes, settings_, metrics_);
    acceptor_ = std::thread([this] {
      const Status ended = listener_->accept_all([this](Fd socket) { admit(std::move(socket)); });
      if (!ended) {
        log::error("listener_failed", {{"error", ended.error().message}});
        kill(getpid(), SIGTERM);
      }
    });
  }

  void renew_certificate(std::shared_ptr<const TlsContext> tls) override {
    const std::lock_guard lock(mutex_);
    if (tls_ && tls) {
      tls_ = std::move(tls);
    }
  }

  void drain(const std::function<void()>& cancel_work) override {
    if (listener_->is_kept()) {
      serve_on_until_present_requests_end();
    }
    listener_->stop_accepting();
    acceptor_.join();
    std::unique_lock lock(mutex_);
    if (listener_->is_kept()) {
      send_clients_to_next_server(lock);
    }
    draining_ = true;
    interrupt_all(waiting_);
    const auto is_empty = [this] { return waiting_.empty() && busy_.empty() && evicted_.empty(); };
    if (!emptied_.wait_for(lock, std::chrono::milliseconds(settings_.drain_timeout), is_empty)) {
      log::warn("drain_timeout", {{"requests", busy_.size()}});
      for (Client& client : busy_) {
        client.connection.cancel();
      }
    }
    cancel_work();
    if (!emptied_.wait_for(lock, kLastReplyWait, is_empty)) {
      interrupt_all(busy_);
      emptied_.wait(lock, is_empty);
    }
  }

 private:
  struct Client;
  using Clients = std::list<Client>;

  struct Client {
    Client(FiberServer& owner, Fd socket)
        : connection(std::move(socket), owner.settings_.write_timeout, owner.tls_.get()) {}

    Connection connection;
    Clients* list = nullptr;
    Clients::iterator position;
    Millis since = steady_ms();
  };

  // New clients would otherwise wait in the backlog for as long as one job takes.
  void serve_on_until_present_requests_end() {
    constexpr Millis kLookInterval = 10;
    const Millis began = steady_ms();
    const auto has_older_request = [&] {
      const std::lock_guard lock(mutex_);
      return !busy_.empty() && busy_.front().since <= began;
    };
    while (has_older_request() && steady_ms() < began + settings_.drain_timeout) {
      sleep_ms(kLookInterval);
    }
  }

  // Closing a connection just as its client sends a request would lose that request.
  void send_clients_to_next_server(std::unique_lock<std::mutex>& lock) {
    for (Clients* clients : {&waiting_, &busy_}) {
      for (Client& client : *clients) {
        client.connection.close_after_reply();
      }
    }
    emptied_.wait_for(lock, kLastRequestWait, [this] { return waiting_.empty(); });
  }

  static void interrupt_all(Clients& clients) {
    for (Client& client : clients) {
      client.connection.interrupt();
    }
  }

  void serve(Client& client) {
    SocketWatch watch(client.connection.socket());
    client.connection.use_watch(watch);
    Fiber& fiber = *Fiber::current();
    fiber.before_waiting = [&client] { client.connection.flush_without_waiting(); };
    for (Millis patience = settings_.read_timeout;
         watch.is_working() && serve_next(client, patience);) {
      patience = settings_.idle_timeout;
      fiber.yield_if_long();
    }
    fiber.before_waiting = nullptr;
  }

  void forget(Client& client) {
    const std::lock_guard lock(mutex_);
    client.list->erase(client.position);
    emptied_.notify_all();
  }

  void admit(Fd socket) {
    const std::lock_guard lock(mutex_);
    const bool has_room = make_room();
    Client& client = waiting_.emplace_back(*this, std::move(socket));
    client.list = &waiting_;
    client.position = std::prev(waiting_.end());
    if (!has_room) {
      turn_away(client.connection);
      waiting_.pop_back();
      return;
    }
    EventLoop& loop = *loops_[admitted_++ % loops_.size()];
    loop.post([this, &loop, &client] {
      const auto body = [this, &client] {
        serve(client);
        forget(client);
      };
      if (!loop.spawn(body)) {
        turn_away(client.connection);
        forget(client);
      }
    });
  }

  // This thread must not wait for a handshake, so with TLS the connection is only closed.
  void turn_away(Connection& connection) const {
    if (!connection.has_tls()) {
      // Taking what has arrived keeps the close from becoming a reset.
      std::ignore = connection.read_some(settings_.max_header_bytes, 0);
      refuse(connection, http_status(Code::kUnavailable),
             {Code::kUnavailable,
              "The server is full (server.max_connections, or its limit of open files)",
              "overloaded"});
    }
  }

  // When full, it closes the connection that has gone longest without a whole request.
  bool make_room() {
    if (std::ssize(waiting_) + std::ssize(busy_) < settings_.max_connections) {
      return true;
    }
    if (waiting_.empty() || steady_ms() - waiting_.front().since < kNewcomerGrace) {
      return false;
    }
    waiting_.front().connection.interrupt();
    move_locked(waiting_.front(), evicted_);
    return true;
  }

  static void move_locked(Client& client, Clients& to) {
    to.splice(to.end(), *client.list, client.position);
    client.list = &to;
    client.since = steady_ms();
  }

  // False if the client is to be closed instead.
  bool move(Client& client, Clients& to) {
    const std::lock_guard lock(mutex_);
    if (draining_ || client.list == &evicted_) {
      return false;
    }
    move_locked(client, to);
    return true;
  }

  Result<RequestHead> read_head(Connection& connection) {
    Result<std::string_view> text = connection.read_through("\r\n\r\n", settings_.max_header_bytes,
                                                            steady_ms() + settings_.read_timeout);
    if (!text && text.error().code == Code::kTooLarge) {
      return fail(Code::kTooLarge, fmt::format("The request's headers are larger than {} bytes",
                                               settings_.max_header_bytes));
    }
    TRY_OK(text);
    return parse_request_head(*text);
  }

  bool serve_next(Client& client, Millis patience) {
    constexpr int kHeadersTooLarge = 431;
    Connection& connection = client.connection;
    if (!connection.wait_for_data(steady_ms() + patience)) {
      return false;
    }
    Result<RequestHead> head = read_head(connection);
    if (!head) {
      const Code code = head.error().code;
      refuse(connection, code == Code::kTooLarge ? kHeadersTooLarge : http_status(code),
             head.error());
      connection.linger();
      return false;
    }
    if (!move(client, busy_)) {
      return false;
    }
    SocketExchange exchange(connection, std::move(*head), settings_, budget_);
    return dispatcher_->serve(exchange) && move(client, waiting_);
  }

  std::unique_ptr<Listener> listener_;
  const Settings& settings_;
  MemoryBudget& budget_;
  base::Metrics& metrics_;
  std::optional<Dispatcher> dispatcher_;
  const std::span<EventLoop* const> loops_ = EventLoop::all();
  std::size_t admitted_ = 0;
  std::thread acceptor_;

  std::mutex mutex_;
  std::shared_ptr<const TlsContext> tls_ = settings_.tls;
  std::condition_variable emptied_;
  Clients waiting_;  // For the head of a request, the longest first.
  Clients busy_;
  Clients evicted_;
  bool draining_ = false;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::bind(const std::string& host, int port,
                                             const Settings& settings, MemoryBudget& budget,
                                             base::Metrics& metrics) {
  TRY(std::unique_ptr<Listener> listener, Listener::bind(host, port));
  return std::make_unique<FiberServer>(std::move(listener), settings, budget, metrics);
}

}  // namespace sandgate::http
