#include "gateway/http/tls.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <array>
#include <system_error>

#include "common/ip_address.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kRecordBytes = 16384;

Failure load_failure(const std::string& file) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(code);
  const std::string cause = ERR_SYSTEM_ERROR(code)
                                ? std::generic_category().message(ERR_GET_REASON(code))
                                : (reason != nullptr ? reason : "not a PEM file");
  return fail(Code::kInvalid, "\"" + file + "\": " + cause);
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  CHECK_INVARIANT(context_ != nullptr);
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context_.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context_.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // A server has no terminal at which to ask for the key's passphrase.
  SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return 0; });
}

Result<std::shared_ptr<const TlsContext>> TlsContext::load(const std::string& certificate_file,
                                                           const std::string& key_file) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()) != 1) {
    return load_failure(certificate_file);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return load_failure(key_file);
  }
  return tls;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::from_pem(const std::string& certificate,
                                                               const std::string& key) {
  const std::string both = certificate + key;
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(
      BIO_new_mem_buf(both.data(), static_cast<int>(both.size())), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> public_part(
      PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> private_part(
      PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  auto tls = std::make_shared<TlsContext>();
  if (SSL_CTX_use_certificate(tls->context_.get(), public_part.get()) != 1 ||
      SSL_CTX_use_PrivateKey(tls->context_.get(), private_part.get()) != 1) {
    return load_failure("a certificate");
  }
  return tls;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::for_calls() {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX_set_verify(tls->context_.get(), SSL_VERIFY_PEER, nullptr);
  if (SSL_CTX_set_default_verify_file(tls->context_.get()) != 1) {
    return load_failure("the trusted certificates");
  }
  return tls;
}

Result<std::shared_ptr<const TlsContext>> TlsContext::for_http2_calls(const std::string& ca_file) {
  constexpr std::array<unsigned char, 3> kProtocols = {2, 'h', '2'};
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_alpn_protos(context, kProtocols.data(), kProtocols.size());
  if ((ca_file.empty() ? SSL_CTX_set_default_verify_file(context)
                       : SSL_CTX_load_verify_file(context, ca_file.c_str())) != 1) {
    return load_failure("the trusted certificates");
  }
  return tls;
}

TlsSession::TlsSession(const TlsContext& context, int socket, const std::string& called_host)
    : session_(SSL_new(context.context_.get())) {
  CHECK_INVARIANT(session_ != nullptr);
  fcntl(socket, F_SETFL, O_NONBLOCK);
  SSL_set_fd(session_, socket);
  if (called_host.empty()) {
    SSL_set_accept_state(session_);
    return;
  }
  SSL_set_connect_state(session_);
  CHECK_INVARIANT(SSL_set1_host(session_, called_host.c_str()) == 1);
  if (!IpAddress::parse(called_host)) {
    SSL_set_tlsext_host_name(session_, called_host.c_str());
  }
}

std::string TlsSession::certificate_fault() const {
  const long fault = SSL_get_verify_result(session_);
  return fault == X509_V_OK ? "" : X509_verify_cert_error_string(fault);
}

TlsSession::~TlsSession() {
  if (!has_failed_ && SSL_is_init_finished(session_) == 1) {
    SSL_shutdown(session_);
  }
  SSL_free(session_);
}

IoStep TlsSession::shake_hands() {
  ERR_clear_error();
  return outcome_of(SSL_do_handshake(session_), 1);
}

// It is the only protocol that is ever offered.
bool TlsSession::has_agreed_on_http2() const {
  const unsigned char* name = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(session_, &name, &length);
  return length > 0;
}

IoStep TlsSession::read(std::span<char> room) {
  ERR_clear_error();
  std::size_t bytes = 0;
  const int result = SSL_read_ex(session_, room.data(), room.size(), &bytes);
  return outcome_of(result, bytes);
}

IoStep TlsSession::write(std::span<const iovec> pieces) {
  std::string record;
  for (const iovec& piece : pieces) {
    record.append(static_cast<const char*>(piece.iov_base),
                  std::min(piece.iov_len, kRecordBytes - record.size()));
  }
  ERR_clear_error();
  std::size_t bytes = 0;
  const int result = SSL_write_ex(session_, record.data(), record.size(), &bytes);
  return outcome_of(result, bytes);
}

IoStep TlsSession::outcome_of(int result, std::size_t bytes) {
  switch (SSL_get_error(session_, result)) {
    case SSL_ERROR_NONE:
      return {.bytes = bytes};
    case SSL_ERROR_WANT_READ:
      return {.wait_for = POLLIN};
    case SSL_ERROR_WANT_WRITE:
      return {.wait_for = POLLOUT};
    default:
      has_failed_ = true;
      return {.has_ended = true};
  }
}

}  // namespace sandgate::http
