#include "executor/egress/certificates.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <utility>
#include <vector>

namespace sandgate::executor {
namespace {

constexpr long kSecondsPerDay = 86'400;
constexpr long kValidDays = 3650;
constexpr int kSerialBits = 127;

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using MemoryBio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

MemoryBio reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

std::string text_in(const MemoryBio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

bool add_extensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()), X509_EXTENSION_free);
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) {
      return false;
    }
  }
  return true;
}

// Without an issuer, it signs itself.
Result<Identity> make_identity(const char* name, const Extensions& extensions, X509* issuer,
                               EVP_PKEY* issuer_key) {
  const PrivateKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Certificate owned(X509_new(), X509_free);
  const std::unique_ptr<BIGNUM, decltype(&BN_free)> serial(BN_new(), BN_free);
  const MemoryBio certificate_text(BIO_new(BIO_s_mem()), BIO_free);
  const MemoryBio key_text(BIO_new(BIO_s_mem()), BIO_free);
  X509* const made = owned.get();
  X509* const signer = issuer != nullptr ? issuer : made;
  const bool is_whole =
      key && owned && serial && certificate_text && key_text &&
      X509_set_version(made, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
      X509_gmtime_adj(X509_getm_notBefore(made), -kSecondsPerDay) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), kValidDays * kSecondsPerDay) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name), -1, -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(signer)) == 1 &&
      X509_set_pubkey(made, key.get()) == 1 && add_extensions(made, signer, extensions) &&
      X509_sign(made, issuer_key != nullptr ? issuer_key : key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_text.get(), made) == 1 &&
      PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1;
  if (!is_whole) {
    return fail(Code::kUnavailable, "OpenSSL could not make a certificate for the egress proxy");
  }
  return Identity{.certificate = text_in(certificate_text), .key = text_in(key_text)};
}

}  // namespace

Result<Identity> make_authority() {
  return make_identity("Sandgate egress authority",
                       {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                        {NID_key_usage, "critical,keyCertSign"},
                        {NID_subject_key_identifier, "hash"}},
                       nullptr, nullptr);
}

Result<Identity> issue_identity(const Identity& authority, const Destination& host) {
  const Certificate issuer(
      PEM_read_bio_X509(reader_of(authority.certificate).get(), nullptr, nullptr, nullptr),
      X509_free);
  const PrivateKey key(
      PEM_read_bio_PrivateKey(reader_of(authority.key).get(), nullptr, nullptr, nullptr),
      EVP_PKEY_free);
  if (!issuer || !key) {
    return fail(Code::kUnavailable, "the egress proxy's authority cannot be read");
  }
  return make_identity("Sandgate egress proxy",
                       {{NID_subject_alt_name, (host.is_address ? "IP:" : "DNS:") + host.host},
                        {NID_key_usage, "critical,digitalSignature"},
                        {NID_ext_key_usage, "serverAuth"},
                        {NID_authority_key_identifier, "keyid"}},
                       issuer.get(), key.get());
}

}  // namespace sandgate::executor
