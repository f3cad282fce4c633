// Puts the values of secrets into a request. Nothing here touches the network.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "executor/egress/policy.h"
#include "gateway/http/request.h"

namespace sandgate::egress {

using BoundSecrets = std::vector<executor::BoundSecret>;

// Of a request or of a reply.
struct MessageHead {
  std::string first_line;
  http::RequestHead fields;  // Only its headers are set.

  void remove(std::string_view name);
  void add(std::string name, std::string value);
  [[nodiscard]] std::string text() const;  // With the empty line.
};

// `text` ends with the empty line. What text() makes of it, a host can split in only one way.
Result<MessageHead> parse_message_head(std::string_view text);
bool looks_like_http(std::string_view opening);

BoundSecrets secrets_for(const executor::EgressPolicy& policy, const executor::Destination& host);

// In the target and in the headers, also within Basic credentials. Gives the names that were used.
Result<std::vector<std::string>> substitute_in_head(MessageHead& head, const BoundSecrets& secrets);
// Only in JSON and in forms, and only where a placeholder is a field's whole value. One within a
// longer text is content, such as a log or a prompt, which the host may store or repeat.
std::vector<std::string> substitute_in_body(std::string& body, std::string_view content_type,
                                            const BoundSecrets& secrets);

}  // namespace sandgate::egress
