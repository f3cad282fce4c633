#include "gateway/providers/calls/key_test.h"

#include <algorithm>

#include "gateway/providers/calls/attempt.h"

namespace sandgate::upstream {

std::optional<Setback> test_key(http::Transport& transport, Policy policy, Provider& provider,
                                const Credential& credential) {
  constexpr Millis kTestTimeout = 15 * kSecond;
  policy.whole_reply_timeout = std::min(policy.whole_reply_timeout, kTestTimeout);
  policy.keep_alive_timeout = policy.whole_reply_timeout;
  const providers::WireRequest& request = provider.settings().vendor->probe;
  BodyReceiver receiver;
  std::optional<Setback> setback =
      make_attempt(transport, {provider, credential, request, policy}, receiver).setback;
  const bool expects_refusal = !request.body.empty();
  if (setback && expects_refusal &&
      (setback->blame == Setback::Blame::kCaller || setback->blame == Setback::Blame::kModel)) {
    setback.reset();
  } else if (setback ? setback->error.code == Code::kNotFound : !Json::parse(receiver.body)) {
    setback = make_setback(Setback::Blame::kNetwork, provider.name(), "has no API at its base URL",
                           Code::kUpstream, "provider_error");
  }
  if (setback) {
    provider.record_setback(credential, /*model=*/"", /*account_id=*/"", *setback);
  } else {
    provider.record_success(credential);
  }
  return setback;
}

}  // namespace sandgate::upstream
