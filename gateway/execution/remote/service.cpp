#include "gateway/execution/remote/service.h"

#include <fmt/core.h>

#include "common/config.h"
#include "common/log.h"
#include "common/text.h"

namespace sandgate::remote {
namespace {

constexpr Millis kConnectTimeout = 10 * kSecond;
constexpr Millis kControlTimeout = kMinute;
constexpr Millis kMoment = 50;
constexpr std::size_t kMaxWholeBytes = 8 * kMiB;
constexpr std::size_t kMaxRefusalBytes = 4096;
constexpr std::size_t kMaxQuotedBytes = 300;

constexpr int kMaxAttempts = 4;
constexpr Millis kRetryDelay = 250;
constexpr std::size_t kMaxOverdue = 10'000;

// A sandbox that is gone answers 502 too, in these words.
bool may_pass(int status, std::string_view body) {
  return (status == http_status(Code::kRateLimited) || status > http_status(Code::kInternal)) &&
         !body.contains("was not found");
}

bool is_success(int status) { return status / 100 == 2; }

// Users see this. What is said about a key may quote it.
Failure refusal_of(int status, std::string_view body) {
  const bool is_about_key =
      status == http_status(Code::kUnauthenticated) || status == http_status(Code::kForbidden);
  const Json described = Json::parse(body.substr(0, kMaxRefusalBytes)).value_or(Json());
  const std::string_view message =
      is_about_key ? "check E2B_API_KEY"
                   : utf8_head(described["message"].as_string(), kMaxQuotedBytes);
  Failure refusal =
      service_fault(fmt::format("answered {}{}{}", status, message.empty() ? "" : ": ", message));
  for (const Code code : {Code::kNotFound, Code::kConflict}) {
    refusal.error().code = status == http_status(code) ? code : refusal.error().code;
  }
  return refusal;
}

}  // namespace

Reply::Reply(http::Transport& transport, Request request)
    : transport_(transport), request_(std::move(request)) {
  begin();
}

void Reply::begin() {
  ++attempts_;
  refusal_.clear();
  // NOLINTNEXTLINE(modernize-make-unique): a Transfer cannot be moved.
  transfer_.reset(new http::Transfer(
      transport_.begin({request_.endpoint, request_.path, request_.headers, no_key_, request_.body,
                        request_.content_type, kConnectTimeout})));
}

Result<std::optional<std::string>> Reply::next() {
  Result<std::optional<std::string>> bytes = read_on();
  if (bytes || !may_pass_ || !request_.may_repeat || attempts_ == kMaxAttempts) {
    return bytes;
  }
  sleep_ms(kRetryDelay * attempts_);
  begin();
  return "";
}

Result<std::optional<std::string>> Reply::read_on() {
  using End = http::Progress::End;
  if (has_ended_) {
    return std::nullopt;
  }
  std::string bytes;
  const http::Progress progress = transfer_->wait(kMoment, bytes);
  was_refused_ = progress.status == 0 ? !progress.was_sent : !is_success(progress.status);
  may_pass_ = progress.status == 0 && was_refused_;
  if (progress.status != 0 && was_refused_) {
    refusal_ += bytes;
    may_pass_ = may_pass(progress.status, refusal_);
    if (progress.end != End::kNotYet || refusal_.size() > kMaxRefusalBytes) {
      return refusal_of(progress.status, refusal_);
    }
    return "";
  }
  if (progress.end != End::kNotYet && progress.end != End::kComplete && bytes.empty()) {
    return service_fault(fmt::format("was lost ({})", progress.cause));
  }
  has_ended_ = progress.end == End::kComplete;
  return bytes;
}

Result<std::string> Reply::whole(Millis timeout) {
  std::string body;
  for (const Millis deadline = steady_ms() + timeout;
       steady_ms() < deadline && body.size() < kMaxWholeBytes;) {
    TRY(const std::optional<std::string> bytes, next());
    if (!bytes) {
      return body;
    }
    body += *bytes;
  }
  return service_fault("gave no whole answer in time");
}

Result<std::unique_ptr<Service>> Service::start(const executor::RemoteSettings& settings) {
  const auto unusable = [](std::string_view cause) {
    return fail(Code::kUnavailable,
                fmt::format("code cannot be run, because sandbox.backend is e2b and {}", cause),
                std::string(kServiceFault));
  };
  const Result<http::Endpoint> api = http::Endpoint::parse(settings.api_url);
  if (!api || (!settings.sandbox_url.empty() && !http::Endpoint::parse(settings.sandbox_url))) {
    return unusable("E2B_API_URL or E2B_SANDBOX_URL is no http or https URL");
  }
  if (trim(settings.api_key).empty()) {
    return unusable("E2B_API_KEY is not set");
  }
  std::unique_ptr<Service> service(new Service());
  service->settings_ = settings;
  service->api_ = *api;
  TRY(service->transport_, http::Transport::start());
  return service;
}

// Only a creation could happen twice.
Result<http::WholeReply> Service::send_patiently(const http::BlockingCall& call, bool may_repeat) {
  for (int attempt = 1;; ++attempt) {
    Result<http::WholeReply> reply = client_.send(call);
    if (!may_repeat || attempt == kMaxAttempts || !reply || !may_pass(reply->status, reply->body)) {
      return reply;
    }
    sleep_ms(kRetryDelay * attempt);
  }
}

void Service::kill(const std::string& id) {
  const Result<Json> killed = control("DELETE", "/sandboxes/" + id);
  if (!killed && killed.error().code != Code::kNotFound) {
    log::warn("remote_sandbox_not_killed", {{"cause", killed.error().message}});
    const std::lock_guard lock(mutex_);
    if (overdue_.size() < kMaxOverdue) {
      overdue_.push_back(id);
    }
  }
}

// It stops at the first failure, since the service is then still down.
void Service::kill_overdue() {
  std::unique_lock lock(mutex_);
  for (std::size_t count = overdue_.size(); count > 0 && overdue_.size() == count; --count) {
    const std::string id = std::move(overdue_.back());
    overdue_.pop_back();
    lock.unlock();
    kill(id);
    lock.lock();
  }
}

Result<Json> Service::control(const char* method, const std::string& path, const Json& body) {
  const std::string text = body.dump();
  http::BlockingCall call{.method = method,
                          .url = api_.base_url + path,
                          .headers = {fmt::format("X-API-Key: {}", trim(settings_.api_key))},
                          .timeout = kControlTimeout,
                          .connect_timeout = kConnectTimeout,
                          .max_reply_bytes = kMaxWholeBytes,
                          .avoids_proxy = api_.is_loopback};
  if (!body.is_null()) {
    call.headers.emplace_back("Content-Type: application/json");
    call.body = text;
  }
  const Result<http::WholeReply> reply = send_patiently(call, !path.ends_with("/sandboxes"));
  if (!reply) {
    return service_fault(fmt::format("cannot be reached ({})", reply.error().message));
  }
  return is_success(reply->status) ? Result<Json>(Json::parse(reply->body).value_or(Json()))
                                   : refusal_of(reply->status, reply->body);
}

}  // namespace sandgate::remote
