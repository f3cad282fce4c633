#include "gateway/providers/encoding/fitted_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gateway/providers/encoding/parameter_names.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

using chat::HostedKind;

constexpr HostedKind kChargedKinds[] = {HostedKind::kWebSearch, HostedKind::kWebFetch,
                                        HostedKind::kImageGeneration};

bool can_run(HostedKind kind, const chat::Request& request, const router::Model& model,
             HostedSupport support) {
  const router::Capabilities& can = model.capabilities;
  const bool may_browse = request.tools.empty() || !model.quirks.has("no_search_with_tools");
  const bool can_search = support.web_search && can.web_search && may_browse;
  if (request.choices > 1) {
    return false;  // Each choice would have the bound for itself.
  }
  switch (kind) {
    case HostedKind::kWebSearch:
      return can_search;
    case HostedKind::kWebFetch:
      return support.fetches_by_search ? can_search
                                       : support.web_fetch && can.web_fetch && may_browse;
    case HostedKind::kImageGeneration:
      return support.image_generation && can.image_generation;
    case HostedKind::kToolSearch:
      break;
  }
  return support.tool_search && can.tool_search;
}

Status check_domains(const chat::Domains& domains, const router::Model& model,
                     HostedSupport support) {
  if (!domains.allowed.empty() && !support.allowed_domains) {
    return unsupported(model, "a list of allowed domains for its web tools", "tools");
  }
  if (!domains.blocked.empty() && !support.blocked_domains) {
    return unsupported(model, "a list of blocked domains for its web tools", "tools");
  }
  return {};
}

}  // namespace

FittedRequest::FittedRequest(const chat::Request& request, const router::Model& model,
                             HostedSupport support)
    : original_(request) {
  leave_out_hosted_tools(model, support);
  if (const ParameterNames names(request, model); !names.empty()) {
    names.rename_in(change());
  }
  const bool forces_in_vain =
      model.quirks.no_forced_tools ||
      (!support.can_be_forced && (request.tool_choice.hosted || request.tools.empty()));
  if (forces_tool(get()) && forces_in_vain) {
    ask_for_call();
  }
  if (const std::optional<ServiceTier> tier = parse_service_tier(request.service_tier);
      !request.service_tier.empty() && !(tier && model.price.offers(*tier))) {
    change().service_tier.clear();
    dropped_.emplace_back("service_tier");
  }
}

chat::Request& FittedRequest::change() {
  return changed_ ? *changed_ : changed_.emplace(original_);
}

void FittedRequest::leave_out_hosted_tools(const router::Model& model, HostedSupport support) {
  const auto lacks = [&](HostedKind kind) {
    const bool is_lacking =
        offers(original_.hosted, kind) && !can_run(kind, original_, model, support);
    if (is_lacking) {
      dropped_.push_back(fmt::format("tools.{}", name_of(kind)));
    }
    return is_lacking;
  };
  if (lacks(HostedKind::kWebSearch)) {
    change().hosted.web_search.reset();
  }
  if (lacks(HostedKind::kWebFetch)) {
    change().hosted.web_fetch.reset();
  }
  if (lacks(HostedKind::kImageGeneration)) {
    change().hosted.image_generation.reset();
  }
  if (lacks(HostedKind::kToolSearch)) {
    change().hosted.tool_search = false;
  }
}

// At the very end, so that the cached prompt before it stays as it was.
void FittedRequest::ask_for_call() {
  chat::Request& request = change();
  const chat::ToolChoice choice = std::exchange(request.tool_choice, {});
  std::string tool = "one of your tools";
  if (choice.mode == chat::ToolChoice::Mode::kNamed) {
    tool = fmt::format("the tool {}", choice.hosted ? name_of(*choice.hosted) : choice.name);
  }
  if (!request.messages.empty() && request.messages.back().role != chat::Role::kAssistant) {
    request.messages.back().parts.push_back(
        {chat::Text{fmt::format("<system>\nAnswer by calling {}.\n</system>", tool)}});
  }
  dropped_.emplace_back("tool_choice");
}

Status check_hosted_tools(const chat::Request& request, const router::Model& model,
                          HostedSupport support) {
  const chat::HostedTools& hosted = request.hosted;
  const auto runs = [&](HostedKind kind) {
    return offers(hosted, kind) && can_run(kind, request, model, support);
  };
  const bool has_other_means = !request.tools.empty() || std::ranges::any_of(kChargedKinds, runs) ||
                               request.tool_choice.mode == chat::ToolChoice::Mode::kNone;
  for (const HostedKind kind : kChargedKinds) {
    if (offers(hosted, kind) && !runs(kind) &&
        (!has_other_means || request.tool_choice.hosted == kind)) {
      return unsupported(model, fmt::format("the tool {} in this request", name_of(kind)), "tools");
    }
  }
  if (runs(HostedKind::kWebSearch)) {
    TRY_OK(check_domains(hosted.web_search->domains, model, support));
  }
  if (!runs(HostedKind::kWebFetch)) {
    return {};
  }
  // One tool has one list.
  if (support.fetches_by_search && hosted.web_search &&
      hosted.web_fetch->domains.allowed != hosted.web_search->domains.allowed) {
    support.allowed_domains = false;
  }
  return check_domains(hosted.web_fetch->domains, model, support);
}

bool runs_hosted_tools(const chat::Request& request, const router::Model& model,
                       HostedSupport support) {
  return std::ranges::all_of(kChargedKinds, [&](HostedKind kind) {
    return !offers(request.hosted, kind) || can_run(kind, request, model, support);
  });
}

bool offers(const chat::HostedTools& tools, HostedKind kind) {
  switch (kind) {
    case HostedKind::kWebSearch:
      return tools.web_search.has_value();
    case HostedKind::kWebFetch:
      return tools.web_fetch.has_value();
    case HostedKind::kImageGeneration:
      return tools.image_generation.has_value();
    case HostedKind::kToolSearch:
      break;
  }
  return tools.tool_search;
}

}  // namespace sandgate::providers
