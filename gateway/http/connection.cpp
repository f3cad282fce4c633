#include "gateway/http/connection.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "gateway/http/socket_watch.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kFirstBufferBytes = 1024;
constexpr std::size_t kFullBufferBytes = 131072;
constexpr std::size_t kMaxGatheredBytes = 32768;
constexpr std::size_t kMaxPieces = 6;

std::string address_of_peer(int socket) {
  sockaddr_storage address{};
  socklen_t length = sizeof address;
  std::array<char, NI_MAXHOST> text{};
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&address), &length) == 0) {
    getnameinfo(reinterpret_cast<sockaddr*>(&address), length, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
  }
  return text.data();
}

IoStep step_of(ssize_t count, short events) {
  if (count >= 0) {
    return {.bytes = static_cast<std::size_t>(count)};
  }
  return errno == EAGAIN ? IoStep{.wait_for = events} : IoStep{.has_ended = true};
}

void drop_sent(std::span<iovec>& pieces, std::size_t sent) {
  while (!pieces.empty() && sent >= pieces.front().iov_len) {
    sent -= pieces.front().iov_len;
    pieces = pieces.subspan(1);
  }
  if (!pieces.empty()) {
    pieces.front().iov_base = static_cast<char*>(pieces.front().iov_base) + sent;
    pieces.front().iov_len -= sent;
  }
}

}  // namespace

Connection::Connection(Fd socket, Millis write_timeout, const TlsContext* tls,
                       const std::string& called_host)
    : socket_(std::move(socket)),
      tls_(tls != nullptr ? std::make_unique<TlsSession>(*tls, socket_.get(), called_host)
                          : nullptr),
      write_timeout_(write_timeout),
      peer_address_(address_of_peer(socket_.get())) {}

void Connection::put_back(std::string_view bytes) {
  resize_buffer(bytes.size());
  end_ = bytes.copy(buffer_.get(), bytes.size());
}

bool Connection::agree_on_http2(Millis deadline) {
  IoStep step = tls_->shake_hands();
  while (step.wait_for != 0 && wait(step.wait_for, deadline)) {
    step = tls_->shake_hands();
  }
  return step.bytes > 0 && tls_->has_agreed_on_http2();
}

bool Connection::wait_for_data(Millis deadline) {
  return !unread().empty() || read_more(kFirstBufferBytes, deadline);
}

Result<std::string_view> Connection::read_through(std::string_view delimiter, std::size_t max_bytes,
                                                  Millis deadline) {
  std::size_t searched = 0;
  while (true) {
    const std::string_view window = unread().substr(0, max_bytes);
    if (const std::size_t at = window.find(delimiter, searched); at != std::string_view::npos) {
      begin_ += at + delimiter.size();
      return window.substr(0, at + delimiter.size());
    }
    if (window.size() == max_bytes) {
      return fail(Code::kTooLarge, "A line of the request is too long");
    }
    searched = window.size() - std::min(window.size(), delimiter.size());
    TRY_OK(read_more(window.size() + kFirstBufferBytes, deadline));
  }
}

Result<std::string_view> Connection::read_some(std::size_t max_bytes, Millis deadline) {
  if (unread().empty()) {
    // One byte more shows that the socket has no other.
    TRY_OK(read_more(std::min(max_bytes, kFullBufferBytes) + 1, deadline));
  }
  const std::string_view piece = unread().substr(0, max_bytes);
  begin_ += piece.size();
  return piece;
}

bool Connection::write(std::initializer_list<std::string_view> pieces) {
  std::size_t total = gathered_.size();
  for (const std::string_view piece : pieces) {
    total += piece.size();
  }
  if (own_watch() == nullptr || total > kMaxGatheredBytes) {
    return send_all(pieces);
  }
  gathered_.reserve(total);
  for (const std::string_view piece : pieces) {
    gathered_ += piece;
  }
  return !broken_;
}

bool Connection::flush() { return gathered_.empty() ? !broken_ : send_all({}); }

// What the socket does not take stays. Its room wakes the fiber, which then comes here again.
void Connection::flush_without_waiting() {
  for (IoStep sent; !gathered_.empty() && !broken_ && sent.wait_for == 0;) {
    iovec whole{gathered_.data(), gathered_.size()};
    sent = send({&whole, 1});
    broken_ = broken_ || sent.has_ended;
    gathered_.erase(0, sent.bytes);
  }
  gathered_.shrink_to_fit();
}

bool Connection::send_all(std::initializer_list<std::string_view> pieces) {
  CHECK_INVARIANT(pieces.size() < kMaxPieces);
  std::string first = std::exchange(gathered_, {});
  std::array<iovec, kMaxPieces> vectors{iovec{first.data(), first.size()}};
  std::ranges::transform(pieces, vectors.begin() + 1, [](std::string_view piece) {
    return iovec{const_cast<char*>(piece.data()), piece.size()};
  });
  std::span<iovec> left(vectors.data(), pieces.size() + 1);
  while (!left.empty() && !broken_) {
    const IoStep sent = send(left);
    drop_sent(left, sent.bytes);
    if (sent.has_ended ||
        (sent.wait_for != 0 && !wait(sent.wait_for, steady_ms() + write_timeout_))) {
      broken_ = true;
    }
  }
  return !broken_;
}

bool Connection::peer_left() { return broken_ || wait(POLLRDHUP, 0); }

void Connection::linger() {
  constexpr Millis kLongest = 2 * kSecond;
  flush();
  shutdown(socket_.get(), SHUT_WR);
  const Millis deadline = steady_ms() + kLongest;
  while (steady_ms() < deadline && read_some(kFullBufferBytes, deadline)) {
  }
}

void Connection::interrupt() {
  broken_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
}

void Connection::shrink() {
  if (capacity_ > kFirstBufferBytes) {
    resize_buffer(unread().size());
  }
}

void Connection::resize_buffer(std::size_t bytes) {
  auto resized = std::make_unique_for_overwrite<char[]>(bytes);
  end_ = unread().copy(resized.get(), bytes);
  begin_ = 0;
  buffer_ = std::move(resized);
  capacity_ = bytes;
}

SocketWatch* Connection::own_watch() const {
  return Fiber::current() != nullptr ? watch_ : nullptr;
}

Status Connection::read_more(std::size_t room, Millis deadline) {
  if (own_watch() != nullptr) {
    Fiber::current()->yield_if_long();
  }
  if (unread().size() + room > capacity_) {
    resize_buffer(unread().size() + room);
  } else if (begin_ > 0) {
    std::ranges::copy(unread(), buffer_.get());
    end_ -= std::exchange(begin_, 0);
  }
  while (!broken_ && !cancelled_) {
    const IoStep received = receive();
    end_ += received.bytes;
    if (received.bytes > 0) {
      return {};
    }
    if (received.has_ended) {
      break;
    }
    if (!wait(received.wait_for, deadline)) {
      return fail(Code::kTooSlow, "The request arrived too slowly (server.read_timeout_s)");
    }
  }
  return fail(Code::kCancelled, "The client left before its request was whole");
}

IoStep Connection::receive() {
  const std::span<char> room(buffer_.get() + end_, capacity_ - end_);
  if (tls_) {
    return tls_->read(room);
  }
  SocketWatch* const watch = own_watch();
  if (watch != nullptr && !watch->has_seen(POLLIN)) {
    return {.wait_for = POLLIN};
  }
  const ssize_t count = recv(socket_.get(), room.data(), room.size(), MSG_DONTWAIT);
  if (watch != nullptr && count > 0 && count < std::ssize(room)) {
    watch->forget(POLLIN);
  }
  return count == 0 ? IoStep{.has_ended = true} : step_of(count, POLLIN);
}

IoStep Connection::send(std::span<iovec> pieces) {
  if (tls_) {
    return tls_->write(pieces);
  }
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return step_of(sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT);
}

bool Connection::wait(short events, Millis deadline) const {
  if (SocketWatch* const watch = own_watch()) {
    watch->forget(static_cast<short>(events & (POLLIN | POLLOUT)));
    return watch->wait(events, deadline);
  }
  pollfd watched{.fd = socket_.get(), .events = events};
  int ready = 0;
  do {
    ready =
        poll(&watched, 1, static_cast<int>(std::clamp<Millis>(deadline - steady_ms(), 0, kDay)));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

std::string_view Connection::unread() const { return {buffer_.get() + begin_, end_ - begin_}; }

}  // namespace sandgate::http
