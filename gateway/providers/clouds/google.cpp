#include "gateway/providers/clouds/google.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "common/crypto.h"
#include "common/fd.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::providers {
namespace {

constexpr std::size_t kMaxCredentialsBytes = 64 * kKiB;

using PrivateKey = std::shared_ptr<EVP_PKEY>;

PrivateKey read_private_key(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), &BIO_free);
  // Without a callback, OpenSSL would ask on the terminal for the password of a locked key.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return {PEM_read_bio_PrivateKey(source.get(), nullptr, no_password, nullptr), &EVP_PKEY_free};
}

Result<std::string> sign_rs256(const PrivateKey& key, std::string_view text) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        &EVP_MD_CTX_free);
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key.get()));
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    return fail(Code::kUnauthenticated, "its private key cannot sign");
  }
  signature.resize(size);
  return signature;
}

std::string token_url(const Json& credentials) {
  return credentials.has("token_uri") ? credentials["token_uri"].as_string()
                                      : "https://oauth2.googleapis.com/token";
}

Result<Grant> sign_in_as_service(http::BlockingClient& client, const Json& credentials,
                                 const PrivateKey& key) {
  const UnixMillis now = system_clock().now();
  const Json head = Json::object(
      {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", credentials["private_key_id"].as_string()}});
  const Json claims = Json::object({{"iss", credentials["client_email"]},
                                    {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                                    {"aud", token_url(credentials)},
                                    {"iat", now / kSecond},
                                    {"exp", (now + kHour) / kSecond}});
  const std::string text = to_base64_url(head.dump()) + "." + to_base64_url(claims.dump());
  TRY(const std::string signature, sign_rs256(key, text));
  const std::string form = form_of({{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                                    {"assertion", text + "." + to_base64_url(signature)}});
  TRY(const Json reply, post_form(client, token_url(credentials), form));
  return read_oauth_grant(reply);
}

// With what `gcloud auth application-default login` has stored.
Result<Grant> sign_in_as_person(http::BlockingClient& client, const Json& credentials) {
  const std::string form = form_of({{"grant_type", "refresh_token"},
                                    {"client_id", credentials["client_id"].as_string()},
                                    {"client_secret", credentials["client_secret"].as_string()},
                                    {"refresh_token", credentials["refresh_token"].as_string()}});
  TRY(const Json reply, post_form(client, token_url(credentials), form));
  return read_oauth_grant(reply);
}

Result<Grant> sign_in_as_google_machine(http::BlockingClient& client) {
  const std::string url =
      fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                  environment_or("GCE_METADATA_HOST", "metadata.google.internal"));
  TRY(const Json reply, ask_machine(client, url, {"Metadata-Flavor: Google"}));
  return read_oauth_grant(reply);
}

Result<SignIn::Fetch> read_credentials_file(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxCredentialsBytes);
  if (!text) {
    return fail(Code::kInvalid, "cannot be read");
  }
  const Json credentials = Json::parse(*text).value_or(Json());
  if (credentials["type"].as_string() == "authorized_user") {
    return [credentials](http::BlockingClient& client) {
      return sign_in_as_person(client, credentials);
    };
  }
  if (credentials["type"].as_string() != "service_account") {
    return fail(Code::kInvalid, "is not JSON of the type service_account or authorized_user");
  }
  const PrivateKey key = read_private_key(credentials["private_key"].as_string());
  if (!key) {
    return fail(Code::kInvalid, "has no readable private_key");
  }
  return [credentials, key](http::BlockingClient& client) {
    return sign_in_as_service(client, credentials, key);
  };
}

}  // namespace

std::unique_ptr<SignIn> google_sign_in(const ConfigSection& table) {
  const std::string path =
      environment_or("GOOGLE_APPLICATION_CREDENTIALS", table.text("credentials_file"));
  if (uses_machine_identity(table)) {
    return std::make_unique<SignIn>(sign_in_as_google_machine);
  }
  if (path.empty()) {
    table.reject("project",
                 "needs credentials_file, GOOGLE_APPLICATION_CREDENTIALS or machine_identity");
    return nullptr;
  }
  Result<SignIn::Fetch> fetch = read_credentials_file(path);
  if (!fetch) {
    table.reject("project",
                 fmt::format("needs credentials, but {} {}", path, fetch.error().message));
    return nullptr;
  }
  return std::make_unique<SignIn>(std::move(*fetch));
}

}  // namespace sandgate::providers
