// A peer's socket, with a read buffer and a deadline on every wait.
#pragma once

#include <sys/uio.h>

#include <atomic>
#include <span>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/fd.h"
#include "gateway/http/tls.h"

namespace sandgate::http {

class SocketWatch;

// Views that it returns last until the next read. Deadlines are in steady_ms(). A fiber and the
// thread that it hands work to may use it in turns.
class Connection {
 public:
  // `called_host` is as for TlsSession.
  Connection(Fd socket, Millis write_timeout, const TlsContext* tls,
             const std::string& called_host = {});

  [[nodiscard]] std::string certificate_fault() const {
    return tls_ ? tls_->certificate_fault() : "";
  }
  [[nodiscard]] int socket() const { return socket_.get(); }
  // A fiber needs one to wait. It must last for as long as the fiber uses the connection.
  void use_watch(SocketWatch& watch) { watch_ = &watch; }
  // Before the first read: bytes that were already taken from the socket.
  void put_back(std::string_view bytes);

  // Makes the TLS handshake now. False if it fails, or the peer does not take HTTP/2.
  bool agree_on_http2(Millis deadline);
  [[nodiscard]] bool has_tls() const { return tls_ != nullptr; }
  [[nodiscard]] const std::string& peer_address() const { return peer_address_; }

  // False if nothing came by the deadline, or the client closed.
  bool wait_for_data(Millis deadline);
  // Up to and including `delimiter`; kTooLarge if that is more than `max_bytes`.
  Result<std::string_view> read_through(std::string_view delimiter, std::size_t max_bytes,
                                        Millis deadline);
  // From one byte to `max_bytes`.
  Result<std::string_view> read_some(std::size_t max_bytes, Millis deadline);
  // For a parser that takes what it can: what has come, its use, and up to `room` bytes more.
  [[nodiscard]] std::string_view unread() const;
  void skip(std::size_t bytes) { begin_ += bytes; }
  Status read_more(std::size_t room, Millis deadline);
  // Gives up a large buffer, which a long answer has no use for.
  void shrink();

  // In one system call where they fit. After a failure, every later write fails. A fiber's small
  // writes are gathered, and go out with one of the next two.
  bool write(std::initializer_list<std::string_view> pieces);
  bool flush();
  void flush_without_waiting();
  // After a failed write: what the peer sent before it left can still be read.
  void allow_reading_on() { broken_ = false; }
  void set_write_timeout(Millis timeout) { write_timeout_ = timeout; }
  bool peer_left();

  // Closing with unread input resets the connection, and the client may lose the reply. This
  // discards input for a short while first.
  void linger();
  // From any thread: makes every wait and write fail.
  void interrupt();
  // From any thread: asks the request to end. Unlike interrupt(), it lets a last reply be written.
  void cancel() { cancelled_ = true; }
  [[nodiscard]] bool is_cancelled() const { return cancelled_; }
  // From any thread: the next reply is the last, and says so.
  void close_after_reply() { closing_ = true; }
  [[nodiscard]] bool is_closing() const { return closing_; }

 private:
  [[nodiscard]] SocketWatch* own_watch() const;
  void resize_buffer(std::size_t bytes);
  IoStep receive();
  bool send_all(std::initializer_list<std::string_view> pieces);
  IoStep send(std::span<iovec> pieces);
  [[nodiscard]] bool wait(short events, Millis deadline) const;

  Fd socket_;
  std::unique_ptr<TlsSession> tls_;
  Millis write_timeout_;
  std::string peer_address_;
  SocketWatch* watch_ = nullptr;
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::string gathered_;
  std::atomic<bool> broken_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> closing_ = false;
};

}  // namespace sandgate::http
