// The short-lived credentials that the clouds give in exchange for a secret or to a machine.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "common/json.h"
#include "common/url.h"
#include "gateway/http/client/blocking_client.h"

namespace sandgate::providers {

struct Grant {
  std::string token;       // A bearer token, or AWS's session token.
  std::string access_key;  // These two are AWS's alone.
  std::string secret_key;
  UnixMillis expires_at = 0;
};

// Keeps a grant, and renews it shortly before it expires. Thread-safe.
class SignIn {
 public:
  using Fetch = std::function<Result<Grant>(http::BlockingClient&)>;

  explicit SignIn(Fetch fetch, const Clock& clock = system_clock())
      : fetch_(std::move(fetch)), clock_(&clock) {}

  // One caller renews. The others wait for it only if the grant has already expired.
  Result<Grant> grant();
  void forget();

 private:
  std::optional<Result<Grant>> known(bool is_renewing);
  Result<Grant> renew();

  Fetch fetch_;
  const Clock* clock_;
  http::BlockingClient client_;
  std::mutex renewal_;
  std::mutex mutex_;  // Guards what follows.
  Grant grant_;
  Error failure_;
  UnixMillis next_fetch_at_ = 0;
};

// For the clouds' own sign-ins. An error never quotes the reply, which names the operator's
// account.

Result<std::string> fetch_for_sign_in(http::BlockingClient& client, http::BlockingCall call);
Result<Json> post_form(http::BlockingClient& client, std::string url, const std::string& form);
// Asks a service of the machine's own, which no proxy could reach.
Result<Json> ask_machine(http::BlockingClient& client, std::string url,
                         std::vector<std::string> headers);
// Reads `access_token` with `expires_in`, or with Azure's `expires_on`.
Grant read_oauth_grant(const Json& reply);
// A token that the platform keeps in a file, and replaces there before it expires.
Result<std::string> read_token_file(const std::string& path);
std::string environment_or(const char* variable, std::string fallback);

}  // namespace sandgate::providers
