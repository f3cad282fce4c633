#include "gateway/providers/clouds/aws.h"

#include <fmt/core.h>

#include <limits>

#include "common/crypto.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::providers {
namespace {

constexpr std::size_t kDateLength = 8;

// STS calls the token SessionToken and gives seconds; the machine's services say Token and a date.
Grant read_aws_grant(const Json& fields) {
  const Json& expiry = fields["Expiration"];
  return {.token = fields[fields.has("Token") ? "Token" : "SessionToken"].as_string(),
          .access_key = fields["AccessKeyId"].as_string(),
          .secret_key = fields["SecretAccessKey"].as_string(),
          .expires_at = parse_time(expiry.as_string())
                            .value_or(static_cast<UnixMillis>(expiry.as_double()) * kSecond)};
}

Result<Grant> use_access_keys(http::BlockingClient& /*client*/) {
  return Grant{.token = environment("AWS_SESSION_TOKEN"),
               .access_key = environment("AWS_ACCESS_KEY_ID"),
               .secret_key = environment("AWS_SECRET_ACCESS_KEY"),
               .expires_at = std::numeric_limits<UnixMillis>::max()};
}

Result<Grant> assume_role(http::BlockingClient& client, const std::string& sts_url) {
  TRY(const std::string token, read_token_file(environment("AWS_WEB_IDENTITY_TOKEN_FILE")));
  const std::string form =
      form_of({{"Action", "AssumeRoleWithWebIdentity"},
               {"Version", "2011-06-15"},
               {"RoleArn", environment("AWS_ROLE_ARN")},
               {"RoleSessionName", environment_or("AWS_ROLE_SESSION_NAME", "sandgate")},
               {"WebIdentityToken", token}});
  TRY(const Json reply, post_form(client, sts_url, form));
  return read_aws_grant(
      reply["AssumeRoleWithWebIdentityResponse"]["AssumeRoleWithWebIdentityResult"]["Credentials"]);
}

// ECS gives a path, and EKS a whole address.
std::string container_credentials_url() {
  const std::string path = environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  return path.empty() ? environment("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                      : "http://169.254.170.2" + path;
}

Result<Grant> sign_in_as_container(http::BlockingClient& client) {
  std::string token = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string file = environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
      !file.empty()) {
    TRY(token, read_token_file(file));
  }
  TRY(const Json reply,
      ask_machine(client, container_credentials_url(), {"Authorization: " + token}));
  return read_aws_grant(reply);
}

Result<Grant> sign_in_as_instance(http::BlockingClient& client) {
  std::string root = environment_or("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254");
  root += root.ends_with('/') ? "latest" : "/latest";
  TRY(const std::string token,
      fetch_for_sign_in(client, {.method = "PUT",
                                 .url = root + "/api/token",
                                 .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                                 .body = "",
                                 .avoids_proxy = true}));
  const std::vector<std::string> headers{fmt::format("X-aws-ec2-metadata-token: {}", trim(token))};
  const std::string roles = root + "/meta-data/iam/security-credentials/";
  TRY(const std::string role,
      fetch_for_sign_in(client, {.url = roles, .headers = headers, .avoids_proxy = true}));
  TRY(const Json reply, ask_machine(client, roles + percent_encode(trim(role), "+=,@"), headers));
  return read_aws_grant(reply);
}

}  // namespace

std::unique_ptr<SignIn> aws_sign_in(const ConfigSection& table, const std::string& region) {
  const bool is_machine = uses_machine_identity(table);
  if (!is_machine && !environment("AWS_ACCESS_KEY_ID").empty()) {
    if (environment("AWS_SECRET_ACCESS_KEY").empty()) {
      table.reject("region", "needs AWS_SECRET_ACCESS_KEY beside AWS_ACCESS_KEY_ID");
    }
    return std::make_unique<SignIn>(use_access_keys);
  }
  if (!environment("AWS_WEB_IDENTITY_TOKEN_FILE").empty()) {
    const std::string url =
        environment_or("AWS_ENDPOINT_URL_STS", fmt::format("https://sts.{}.amazonaws.com", region));
    return std::make_unique<SignIn>(
        [url](http::BlockingClient& client) { return assume_role(client, url); });
  }
  if (!container_credentials_url().empty()) {
    return std::make_unique<SignIn>(sign_in_as_container);
  }
  return is_machine ? std::make_unique<SignIn>(sign_in_as_instance) : nullptr;
}

std::vector<std::string> aws_signature_headers(const AwsPost& post, const Grant& grant) {
  const UrlParts url = split_url(post.url).value_or(UrlParts{});
  std::string time = format_time(post.time);
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });

  // Sorted by name. The host is given, so that what is sent is what was signed.
  std::vector<std::string> headers{fmt::format("host:{}", url.host_and_port), "x-amz-date:" + time};
  std::string names = "host;x-amz-date";
  if (!grant.token.empty()) {
    headers.push_back("x-amz-security-token:" + grant.token);
    names += ";x-amz-security-token";
  }
  const std::string canonical =
      fmt::format("POST\n{}\n\n{}\n\n{}\n{}", percent_encode(url.path_and_query, "/"),
                  join(headers, "\n"), names, to_hex(sha256(post.body)));
  const std::string scope =
      fmt::format("{}/{}/{}/aws4_request", time.substr(0, kDateLength), post.region, post.service);
  std::string key = "AWS4" + grant.secret_key;
  for (const std::string_view step : split(scope, '/')) {
    key = hmac_sha256(key, step);
  }
  const std::string signature = hmac_sha256(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, to_hex(sha256(canonical))));
  headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      grant.access_key, scope, names, to_hex(signature)));
  return headers;
}

}  // namespace sandgate::providers
