// Earlier uses of hosted tools. Only the provider that ran one takes it back as it was, and only
// while the tool is still offered. For any other model it is told as text.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

class HostedHistory {
 public:
  // `origin` is that of the provider's own state; empty if it takes nothing back.
  HostedHistory(const chat::Request& request, std::string_view origin);

  // For a HostedCall or a HostedResult. Its state then holds the provider's "block".
  [[nodiscard]] bool is_native(const chat::Part& part) const;

 private:
  std::set<const chat::Part*> native_;
};

bool is_hosted(const chat::Part& part);

// Empty where there is nothing to tell, as for a tool search.
std::string retell_hosted(const chat::Part& part);

}  // namespace sandgate::providers
