#include "gateway/providers/encoding/hosted_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "gateway/providers/encoding/fitted_request.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

using chat::HostedKind;

Json told_call(const chat::HostedCall& call) {
  if (!call.url.empty()) {
    return Json::object({{"url", call.url}});
  }
  return Json::object({{call.kind == HostedKind::kImageGeneration ? "prompts" : "queries",
                        Json::strings(call.queries)}});
}

Json told_result(const chat::HostedResult& result) {
  if (!result.error.empty()) {
    return Json::object({{"error", result.error}});
  }
  Json told;
  for (const chat::WebPage& page : result.pages) {
    Json& entry = told.slot("pages").push(Json::object({{"url", page.url}}));
    set_if_given(entry, "title", page.title);
    set_if_given(entry, "text", page.text);
  }
  return told;
}

bool asks_anew(const chat::Message& message) {
  return message.role == chat::Role::kUser &&
         std::ranges::none_of(message.parts, [](const chat::Part& part) {
           return part.as<chat::ToolResult>() != nullptr;
         });
}

}  // namespace

HostedHistory::HostedHistory(const chat::Request& request, std::string_view origin) {
  const auto is_own = [&](const chat::Part& part, HostedKind kind) {
    return part.state.origin == origin && part.state.data.has("block") &&
           offers(request.hosted, kind);
  };
  // A call may wait for its result only until the user asks something new.
  std::map<std::string_view, const chat::Part*> waiting;
  for (const chat::Message& message : request.messages) {
    if (asks_anew(message)) {
      waiting.clear();
    }
    for (const chat::Part& part : message.parts) {
      if (const auto* call = part.as<chat::HostedCall>();
          call != nullptr && is_own(part, call->kind)) {
        waiting[call->id] = &part;
      } else if (const auto* result = part.as<chat::HostedResult>()) {
        const auto called = waiting.extract(result->call_id);
        if (called && is_own(part, result->kind)) {
          native_.insert({called.mapped(), &part});
        }
      }
    }
  }
  for (const auto& [id, call] : waiting) {
    native_.insert(call);
  }
}

bool HostedHistory::is_native(const chat::Part& part) const { return native_.contains(&part); }

bool is_hosted(const chat::Part& part) {
  return part.as<chat::HostedCall>() != nullptr || part.as<chat::HostedResult>() != nullptr;
}

// As JSON, so that a page's words cannot pass for the model's own.
std::string retell_hosted(const chat::Part& part) {
  const auto* call = part.as<chat::HostedCall>();
  const auto* result = part.as<chat::HostedResult>();
  const HostedKind kind = call != nullptr ? call->kind : result->kind;
  const Json told = call != nullptr ? told_call(*call) : told_result(*result);
  if (kind == HostedKind::kToolSearch || told.is_null()) {
    return {};
  }
  return fmt::format("\n[{} {}: {}]\n", name_of(kind), call != nullptr ? "was used" : "gave",
                     told.dump());
}

}  // namespace sandgate::providers
