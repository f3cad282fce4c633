// A request without what its model cannot do, so that the encoders need not ask.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

class FittedRequest {
 public:
  // Leaves out the hosted tools and the service tier that the model lacks, and asks in words for a
  // call that it cannot be forced to make. It may point to `request`.
  FittedRequest(const chat::Request& request, const router::Model& model, HostedSupport support);

  [[nodiscard]] const chat::Request& get() const { return changed_ ? *changed_ : original_; }
  [[nodiscard]] const std::vector<std::string>& dropped() const { return dropped_; }

 private:
  chat::Request& change();
  void leave_out_hosted_tools(const router::Model& model, HostedSupport support);
  void ask_for_call();

  const chat::Request& original_;
  std::optional<chat::Request> changed_;
  std::vector<std::string> dropped_;
};

// Refuses a request that would lose its point without a hosted tool, or a limit that it sets on
// the sites to be read.
Status check_hosted_tools(const chat::Request& request, const router::Model& model,
                          HostedSupport support);

// Whether the model is offered every web and image tool of the request.
bool runs_hosted_tools(const chat::Request& request, const router::Model& model,
                       HostedSupport support);

bool offers(const chat::HostedTools& tools, chat::HostedKind kind);

}  // namespace sandgate::providers
