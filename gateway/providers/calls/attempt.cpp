#include "gateway/providers/calls/attempt.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/event_loop.h"
#include "common/request_notes.h"
#include "common/waiting.h"
#include "gateway/providers/clouds/aws_frames.h"
#include "gateway/providers/clouds/cloud.h"

namespace sandgate::upstream {
namespace {

using Blame = Setback::Blame;
using End = http::Progress::End;

constexpr std::size_t kMaxErrorBytes = std::size_t{64} * 1024;
constexpr Millis kErrorBodyTimeout = 5 * kSecond;
constexpr std::int64_t kIdleWakeUpsPerSecond = 2000;
constexpr std::int64_t kCrowdOfCalls = 256;
constexpr Millis kLongestNap = 3 * kSecond;

bool is_success(int status) { return status / 100 == 2; }
bool is_redirect(int status) { return status / 100 == 3; }

struct Deadline {
  Millis from = 0;
  Millis limit = 0;
  std::string_view what;

  [[nodiscard]] Millis time() const { return from + limit; }
};

Deadline earlier(const Deadline& a, const Deadline& b) { return b.time() < a.time() ? b : a; }

class Attempt {
 public:
  Attempt(http::Transport& transport, const AttemptPlan& plan, Receiver& receiver)
      : transport_(transport), plan_(plan), receiver_(receiver) {}

  AttemptOutcome run() {
    Result<std::vector<std::string>> headers = all_headers();
    if (!headers) {
      return {.setback = sign_in_setback(headers.error())};
    }
    headers_ = std::move(*headers);
    http::Transfer transfer = transport_.begin({.endpoint = plan_.provider.settings().endpoint,
                                                .path = plan_.request.path,
                                                .headers = headers_,
                                                .key_header = plan_.credential.header,
                                                .body = plan_.request.body,
                                                .content_type = plan_.request.content_type,
                                                .connect_timeout = plan_.policy.connect_timeout});
    std::optional<Setback> setback = follow(transfer);
    return {.setback = std::move(setback),
            .was_accepted = progress_.was_sent && !is_refused(),
            .refusal = std::move(refusal_)};
  }

 private:
  Result<std::vector<std::string>> all_headers() const {
    const ProviderSettings& settings = plan_.provider.settings();
    std::vector<std::string> headers;
    if (cloud_ != nullptr) {
      TRY(headers, cloud_->authorize(plan_.request, settings.endpoint.base_url,
                                     plan_.credential.key.secret));
    }
    headers.insert(headers.end(), settings.headers.begin(), settings.headers.end());
    headers.insert(headers.end(), plan_.request.headers.begin(), plan_.request.headers.end());
    return headers;
  }

  [[nodiscard]] Setback sign_in_setback(const Error& error) const {
    if (error.code == Code::kUnauthenticated) {
      return lasting(Blame::kKey, fmt::format("refused this gateway's sign-in ({})", error.message),
                     "provider_key_rejected");
    }
    return make_setback(Blame::kNetwork, provider(),
                        fmt::format("could not be signed in to ({})", error.message),
                        Code::kUpstream, "provider_unreachable");
  }

  std::optional<Setback> follow(http::Transfer& transfer) {
    std::string bytes;
    Millis next_stop_check = began_ + kStopCheckInterval;
    while (true) {
      const Millis time_left = next_deadline().time() - steady_ms();
      const bool had_head = progress_.status != 0;
      progress_ = transfer.wait(std::clamp<Millis>(time_left, 0, nap()), bytes);
      if (is_refused()) {
        return read_refusal(transfer, std::move(bytes));
      }
      if (!had_head && progress_.status != 0) {
        receiver_.open({progress_.status, transfer.take_headers()});
      }
      if (std::optional<Setback> setback = pass_on(bytes)) {
        return setback;
      }
      if (progress_.end != End::kNotYet) {
        return conclude();
      }
      const Millis now = steady_ms();
      if (now >= next_stop_check) {
        next_stop_check = now + kStopCheckInterval;
        if (receiver_.should_stop()) {
          return cancelled_setback();
        }
      }
      if (const Deadline deadline = next_deadline(); now >= deadline.time()) {
        return timeout_setback(provider(), deadline.what, deadline.limit);
      }
    }
  }

  static void note_first_token() {
    if (RequestNotes* notes = RequestNotes::current();
        notes != nullptr && notes->first_token_us == 0) {
      notes->first_token_us = steady_us();
    }
  }

  // The deep work of routing is over. Giving its stack back is worth a system call only in a crowd.
  void trim_stack() const {
    if (Fiber* fiber = Fiber::current();
        fiber != nullptr && transport_.transfers_under_way() > kCrowdOfCalls) {
      fiber->trim_stack_soon();
    }
  }

  // Thousands of silent calls that each woke four times a second would fill a core.
  [[nodiscard]] Millis nap() const {
    const Millis shared = transport_.transfers_under_way() * kSecond / kIdleWakeUpsPerSecond;
    return std::clamp(shared, kStopCheckInterval, kLongestNap);
  }

  // Any byte is a sign of life, since a model may think for long behind its provider's pings. A
  // proxy can ping for a model that is dead, so a wait that only pings fill has a limit too.
  [[nodiscard]] Deadline next_deadline() const {
    const Policy& policy = plan_.policy;
    Deadline silence{last_bytes_, policy.silence_timeout, "was silent for"};
    if (!plan_.is_stream) {
      silence = {last_bytes_, policy.whole_reply_timeout, "did not answer within"};
    } else if (!last_output_) {
      silence = {last_bytes_, policy.first_token_timeout, "sent no first token within"};
    }
    const Deadline pings{last_output_.value_or(began_),
                         std::max(policy.keep_alive_timeout, silence.limit),
                         "sent nothing but keep-alives for"};
    const Deadline pause = earlier(silence, pings);
    return plan_.is_stream
               ? earlier(pause, {began_, policy.stream_timeout, "did not finish within"})
               : pause;
  }

  std::optional<Setback> pass_on(std::string_view bytes) {
    if (bytes.empty()) {
      return std::nullopt;
    }
    received_ += std::ssize(bytes);
    bytes_since_output_ += std::ssize(bytes);
    if (received_ > plan_.policy.max_reply_bytes) {
      return lasting(Blame::kService, "sent a reply above the limit upstream.max_reply_mb",
                     "provider_error");
    }
    const providers::Decoded<bool> had_output =
        off_loop_if(bytes_since_output_ > kMostBytesOnLoop, [&] { return receive(bytes); });
    if (!had_output) {
      return translate(had_output.error(), 0);
    }
    // Taken afterwards, so that the wait for a slow client is not held against the provider.
    last_bytes_ = steady_ms();
    if (*had_output) {
      if (!last_output_) {
        note_first_token();
        trim_stack();
      }
      last_output_ = last_bytes_;
      bytes_since_output_ = 0;
    }
    return std::nullopt;
  }

  providers::Decoded<bool> receive(std::string_view bytes) {
    if (cloud_ == nullptr || !plan_.is_stream || !cloud_->frames_streams()) {
      return receiver_.receive(bytes);
    }
    std::string events;
    const providers::Decoded<void> fed = frames_.feed(bytes, events);
    providers::Decoded<bool> had_output = receiver_.receive(events);
    return fed || !had_output ? std::move(had_output) : std::unexpected(fed.error());
  }

  std::optional<Setback> conclude() {
    switch (progress_.end) {
      case End::kUnreachable:
        return make_setback(Blame::kNetwork, provider(), with_cause("could not be reached"),
                            Code::kUpstream, "provider_unreachable");
      case End::kConnectTimeout: {
        Setback setback = timeout_setback(provider(), "accepted no connection within",
                                          plan_.policy.connect_timeout);
        setback.blame = Blame::kNetwork;
        return setback;
      }
      case End::kUntrusted:
        return lasting(Blame::kNetwork, "has a TLS certificate that this gateway cannot verify",
                       "provider_untrusted");
      case End::kBroken:
        return make_setback(Blame::kService, provider(), with_cause("broke the connection"),
                            Code::kUpstream, "provider_error");
      default:
        break;
    }
    const providers::Decoded<void> finished =
        off_loop_if(received_ > kMostBytesOnLoop, [this] { return receiver_.finish(); });
    return finished ? std::nullopt : std::optional(translate(finished.error(), 0));
  }

  Setback read_refusal(http::Transfer& transfer, std::string body) {
    if (is_redirect(progress_.status)) {
      return lasting(Blame::kNetwork, "answered with a redirect; its base URL needs correcting",
                     "provider_error");
    }
    const Millis deadline = steady_ms() + kErrorBodyTimeout;
    std::string bytes;
    while (progress_.end == End::kNotYet && body.size() < kMaxErrorBytes &&
           steady_ms() < deadline) {
      progress_ = transfer.wait(kStopCheckInterval, bytes);
      body += bytes;
    }
    const int status = progress_.status;
    Setback setback =
        translate(cloud_ != nullptr ? cloud_->decode_error(status, body)
                                    : plan_.provider.adapter().decode_error(status, body),
                  status);
    if (cloud_ != nullptr && setback.blame == Blame::kKey) {
      cloud_->forget_grant();
    }
    setback.may_pass = setback.may_pass && !progress_.forbids_retry;
    const Millis delay = std::max(setback.error.retry_after_ms, progress_.retry_after);
    setback.error.retry_after_ms = setback.may_pass ? delay : 0;
    const bool is_about_request = setback.blame == Blame::kCaller || setback.blame == Blame::kModel;
    if (is_about_request && progress_.end == End::kComplete &&
        !shows_key(body, plan_.credential.key.secret)) {
      refusal_ = {{status, transfer.take_headers()}, std::move(body), cloud_ == nullptr};
    }
    return setback;
  }

  [[nodiscard]] Setback translate(const providers::ProviderFault& fault, int status) const {
    return setback_of(fault, provider(), status, plan_.credential.key.secret);
  }

  [[nodiscard]] Setback lasting(Blame blame, std::string_view what, std::string reason) const {
    Setback setback = make_setback(blame, provider(), what, Code::kUpstream, std::move(reason));
    setback.may_pass = false;
    return setback;
  }

  [[nodiscard]] std::string with_cause(std::string_view what) const {
    return fmt::format("{} ({})", what, progress_.cause);
  }
  [[nodiscard]] bool is_refused() const {
    return progress_.status != 0 && !is_success(progress_.status);
  }
  [[nodiscard]] const std::string& provider() const { return plan_.provider.name(); }

  http::Transport& transport_;
  const AttemptPlan& plan_;
  Receiver& receiver_;
  providers::Cloud* cloud_ = plan_.provider.settings().cloud.get();
  std::vector<std::string> headers_;
  providers::AwsFrameReader frames_;
  http::Progress progress_;
  std::optional<Refusal> refusal_;
  std::int64_t received_ = 0;
  std::int64_t bytes_since_output_ = 0;  // One event can hold a whole image.
  Millis began_ = steady_ms();
  Millis last_bytes_ = began_;
  std::optional<Millis> last_output_;
};

}  // namespace

AttemptOutcome make_attempt(http::Transport& transport, const AttemptPlan& plan,
                            Receiver& receiver) {
  return Attempt(transport, plan, receiver).run();
}

}  // namespace sandgate::upstream
