#include "gateway/execution/storage/s3_client.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/crypto.h"
#include "common/log.h"
#include "common/text.h"
#include "common/url.h"

namespace sandgate::storage {
namespace {

constexpr int kAttempts = 3;
constexpr Millis kFirstPause = 100;
constexpr Millis kConnectTimeout = 5 * kSecond;
constexpr Millis kRequestTimeout = 2 * kMinute;
constexpr Millis kStallTimeout = 20 * kSecond;
constexpr long kHttpOk = 200;
constexpr long kClientError = 400;
constexpr long kTooSlow = 408;
constexpr long kTooManyRequests = 429;
constexpr long kServerError = 500;
// S3 gives these a status that blames the client, although the same request can succeed.
constexpr std::array<std::string_view, 7> kTransientErrors = {
    "RequestTimeout", "RequestTimeoutException",   "IncompleteBody",
    "BadDigest",      "XAmzContentSHA256Mismatch", "OperationAborted",
    "SlowDown"};

std::string setting(const ConfigSection& section, const char* key, const char* variable,
                    std::string fallback = {}) {
  const std::string from_file = section.text(key, std::move(fallback));
  const std::string from_environment = environment(variable);
  return from_environment.empty() ? from_file : from_environment;
}

// Plain text needs no escaping, so the URL and its signature cannot spell it differently.
bool is_plain(std::string_view text, std::string_view also) {
  return std::all_of(text.begin(), text.end(), [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || also.contains(c);
  });
}

http::BlockingCall signed_call(const S3Settings& settings, const S3Request& request) {
  http::BlockingCall call{
      .method = request.method,
      .url = fmt::format("{}/{}/{}{}{}{}", settings.endpoint, settings.bucket, settings.prefix,
                         request.object, request.query.empty() ? "" : "?", request.query),
      // Do not switch off "Expect" here: libcurl 7 would sign the header that it then leaves out.
      .headers = {"x-amz-content-sha256: " + to_hex(sha256(request.body)),
                  "Content-Type: application/octet-stream"},
      .range = request.range,
      .signing = http::AwsSigning{.service = "s3",
                                  .region = settings.region,
                                  .access_key = settings.access_key,
                                  .secret_key = settings.secret_key},
      .timeout = kRequestTimeout,
      .connect_timeout = kConnectTimeout,
      .stall_timeout = kStallTimeout,
      .max_reply_bytes = std::max(request.max_reply_bytes, S3Request::kSmallReply)};
  if (const std::string_view method = request.method; method == "PUT" || method == "POST") {
    call.body = request.body;
  }
  return call;
}

bool is_transient_fault(const S3Request& request, const S3Reply& reply) {
  if (reply.status == kHttpOk) {
    // S3 may send its 200 before it has done the work, and then an error or nothing as the body.
    const bool is_content = std::string_view(request.method) == "GET";
    return !is_content && (!reply.element("Code").empty() || !reply.body.contains(request.proof));
  }
  return reply.status == kTooSlow || reply.status == kTooManyRequests ||
         reply.status >= kServerError ||
         (reply.status >= kClientError &&
          std::ranges::count(kTransientErrors, reply.element("Code")) > 0);
}

}  // namespace

S3Settings S3Settings::read(const Config& config) {
  const ConfigSection section = config.section("storage");
  S3Settings settings{.endpoint = setting(section, "s3_endpoint", "SANDGATE_S3_ENDPOINT"),
                      .bucket = setting(section, "s3_bucket", "SANDGATE_S3_BUCKET"),
                      .region = setting(section, "s3_region", "SANDGATE_S3_REGION", "us-east-1"),
                      .prefix = setting(section, "s3_prefix", "SANDGATE_S3_PREFIX", "packs/"),
                      .access_key = setting(section, "s3_access_key", "SANDGATE_S3_ACCESS_KEY"),
                      .secret_key = setting(section, "s3_secret_key", "SANDGATE_S3_SECRET_KEY")};
  if (settings.endpoint.ends_with('/')) {
    settings.endpoint.pop_back();
  }
  return settings;
}

Status S3Settings::check() const {
  if (bucket.empty() && endpoint.empty()) {
    return {};
  }
  if (bucket.empty() || !is_plain(bucket, "-._")) {
    return invalid_field("s3_bucket", "must name a bucket");
  }
  if (!is_web_url(endpoint)) {
    return invalid_field("s3_endpoint",
                         "must be a URL, such as https://s3.us-east-1.amazonaws.com");
  }
  if (region.empty() || !is_plain(region, "-")) {
    return invalid_field("s3_region", "must be a name such as us-east-1");
  }
  if (!is_plain(prefix, "-_/") || prefix.starts_with('/') || prefix.contains("//")) {
    return invalid_field("s3_prefix", "may hold only letters, digits, '-', '_' and single '/'");
  }
  if (access_key.empty() || secret_key.empty()) {
    return invalid_field(access_key.empty() ? "s3_access_key" : "s3_secret_key",
                         "is needed with a bucket");
  }
  return {};
}

std::string S3Reply::element(std::string_view name) const {
  const std::string opening = fmt::format("<{}>", name);
  const std::size_t found = body.find(opening);
  if (found == std::string::npos) {
    return {};
  }
  const std::size_t begin = found + opening.size();
  return body.substr(begin, body.find('<', begin) - begin);
}

std::string S3Reply::describe() const {
  constexpr std::size_t kShownBytes = 64;
  return fmt::format("status {} {}", status, repair_utf8(element("Code").substr(0, kShownBytes)));
}

Failure s3_failure(std::string_view cause) {
  log::warn("s3_request_failed", {{"cause", cause}});
  return fail(Code::kUnavailable, fmt::format("Workspace storage (S3) failed: {}", cause),
              "storage_unavailable");
}

Result<S3Reply> S3Client::send(const S3Request& request) {
  for (int attempt = 1;; ++attempt) {
    Result<S3Reply> reply = send_once(request);
    if (reply || attempt == kAttempts) {
      return reply;
    }
    sleep_ms(kFirstPause * attempt * attempt);
  }
}

Result<S3Reply> S3Client::send_once(const S3Request& request) {
  Result<http::WholeReply> received = http_.send(signed_call(settings_, request));
  if (!received) {
    return s3_failure(received.error().message);
  }
  S3Reply reply{.status = received->status,
                .body = std::move(received->body),
                .etag = std::move(received->header)};
  if (is_transient_fault(request, reply)) {
    return s3_failure(reply.describe());
  }
  return reply;
}

}  // namespace sandgate::storage
