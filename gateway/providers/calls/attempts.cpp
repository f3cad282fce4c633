#include "gateway/providers/calls/attempts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/crypto.h"
#include "common/log.h"
#include "common/request_notes.h"
#include "common/text.h"
#include "common/waiting.h"
#include "gateway/providers/calls/quotations.h"
#include "gateway/providers/calls/retry_plan.h"

namespace sandgate::upstream {
namespace {

using Blame = Setback::Blame;

Millis random_up_to(Millis most) {
  std::uint64_t number = 0;
  std::memcpy(&number, random_bytes(sizeof number).data(), sizeof number);
  return static_cast<Millis>(number % static_cast<std::uint64_t>(most + 1));
}

// False if the call should stop instead.
bool pause(Millis duration, Answer& answer) {
  const Millis end = steady_ms() + duration;
  while (answer.wants_another_attempt()) {
    const Millis left = end - steady_ms();
    if (left <= 0) {
      return true;
    }
    sleep_ms(std::min(left, kStopCheckInterval));
  }
  return false;
}

class Attempts {
 public:
  Attempts(http::Transport& transport, const Policy& policy, const Call& call, Answer& answer)
      : transport_(transport), policy_(policy), call_(call), answer_(answer) {}

  CallReport run() {
    if (Status admitted = call_.provider.admit(call_.model.id, call_.account_id); !admitted) {
      return refused(std::move(admitted.error()));
    }
    while (const CredentialPtr credential = call_.provider.pick_credential(call_.affinity)) {
      AttemptOutcome outcome = attempt(*credential);
      if (!outcome.setback) {
        return {.sent = true};
      }
      const CallState state = call_state();
      const NextStep next = plan_.after(std::move(*outcome.setback), state);
      const bool gives_up = next.kind == NextStep::Kind::kGiveUp;
      if (!gives_up && !pause(next.delay, answer_)) {
        return {.status = Failure(cancelled_setback().error)};
      }
      // The circuit may have opened since the last attempt began.
      if (gives_up || !call_.provider.admit(call_.model.id, call_.account_id)) {
        return {.status = Failure(with_retirement(next.setback.error)),
                .sent = outcome.was_accepted,
                .another_model_may_help = another_model_may_help(next.setback, state),
                .is_billed = next.setback.is_billed,
                .refusal = std::move(outcome.refusal)};
      }
    }
    return refused(not_configured(call_.provider.name()).error());
  }

 private:
  AttemptOutcome attempt(const Credential& credential) {
    Provider& provider = call_.provider;
    answer_.restart([&provider, &credential] { provider.record_success(credential); });
    const std::int64_t began_us = steady_us();
    AttemptOutcome outcome = make_attempt(
        transport_, {provider, credential, call_.request, policy_, call_.is_stream}, answer_);
    note(credential, began_us, outcome);
    if (!outcome.setback) {
      return outcome;
    }
    provider.record_setback(credential, call_.model.id, call_.account_id, *outcome.setback);
    if (outcome.setback->blame != Blame::kCaller) {
      log::warn("provider_attempt_failed", {{"model", call_.model.id},
                                            {"key_id", credential.key.id},
                                            {"reason", outcome.setback->error.reason},
                                            {"detail", outcome.setback->summary}});
    }
    return outcome;
  }

  void note(const Credential& credential, std::int64_t began_us,
            const AttemptOutcome& outcome) const {
    constexpr int kAnswered = 200;
    RequestNotes* notes = RequestNotes::current();
    if (notes == nullptr) {
      return;
    }
    RequestNotes::Attempt attempt{.model = call_.model.id,
                                  .provider_key_id = credential.key.id,
                                  .began_us = began_us,
                                  .ended_us = steady_us(),
                                  .status = kAnswered};
    if (const std::optional<Setback>& setback = outcome.setback) {
      const std::string words = off_loop_if(!setback->words.empty(), [&] {
        return without_quotations(setback->words, call_.request.body);
      });
      attempt.status = setback->http_status;
      attempt.error_code = setback->error.reason.empty() ? "cancelled" : setback->error.reason;
      attempt.error = trim(setback->summary + " " + words);
      const bool is_about_request =
          setback->blame == Blame::kCaller || setback->blame == Blame::kModel;
      attempt.public_error = is_about_request ? attempt.error : setback->summary;
    }
    notes->add(std::move(attempt));
  }

  [[nodiscard]] Error with_retirement(Error error) const {
    if (call_.model.retired && error.code == Code::kNotFound) {
      error.message += fmt::format(" It retired the model on {}.", call_.model.retires);
    }
    return error;
  }

  [[nodiscard]] CallState call_state() const {
    return {.has_output = answer_.has_begun(),
            .has_ready_key = call_.provider.has_ready_key(),
            .key_count = call_.provider.credentials().size(),
            .elapsed = steady_ms() - began_};
  }

  http::Transport& transport_;
  const Policy& policy_;
  const Call& call_;
  Answer& answer_;
  Millis began_ = steady_ms();
  RetryPlan plan_{policy_, random_up_to};
};

}  // namespace

CallReport make_attempts(http::Transport& transport, const Policy& policy, const Call& call,
                         Answer& answer) {
  return Attempts(transport, policy, call, answer).run();
}

Failure not_configured(std::string_view provider) {
  return fail(Code::kUnavailable, fmt::format("The provider {} has no key.", provider),
              "provider_not_configured");
}

CallReport refused(Error error) {
  return {.status = Failure(std::move(error)), .another_model_may_help = true};
}

}  // namespace sandgate::upstream
