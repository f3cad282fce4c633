// Built-in TLS, over OpenSSL.
#pragma once

#include <sys/uio.h>

#include <memory>
#include <span>
#include <string>

#include "common/result.h"

struct ssl_ctx_st;
struct ssl_st;

namespace sandgate::http {

// The outcome of one read or write that does not wait.
struct IoStep {
  std::size_t bytes = 0;
  short wait_for = 0;  // The poll events after which to try again.
  bool has_ended = false;
};

class TlsContext {
 public:
  static Result<std::shared_ptr<const TlsContext>> load(const std::string& certificate_file,
                                                        const std::string& key_file);
  static Result<std::shared_ptr<const TlsContext>> from_pem(const std::string& certificate,
                                                            const std::string& key);
  // For the calling side. It reads the machine's trusted certificates now.
  static Result<std::shared_ptr<const TlsContext>> for_calls();
  // The same, asking for HTTP/2. A `ca_file` takes the place of the machine's certificates.
  static Result<std::shared_ptr<const TlsContext>> for_http2_calls(const std::string& ca_file);

  TlsContext();

 private:
  friend class TlsSession;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// The first read makes the handshake. It may outlive its context.
class TlsSession {
 public:
  // With `called_host`, it is the client, and the peer must prove to be that host.
  TlsSession(const TlsContext& context, int socket, const std::string& called_host);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // One byte stands for its end.
  IoStep shake_hands();
  [[nodiscard]] bool has_agreed_on_http2() const;
  IoStep read(std::span<char> room);
  // After a wait, call it again with the same pieces.
  IoStep write(std::span<const iovec> pieces);
  // Why the peer was not trusted. Empty if that is not what went wrong.
  [[nodiscard]] std::string certificate_fault() const;

 private:
  IoStep outcome_of(int result, std::size_t bytes);

  ssl_st* session_;
  bool has_failed_ = false;
};

}  // namespace sandgate::http
