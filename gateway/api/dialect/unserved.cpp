#include "gateway/api/dialect/unserved.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace sandgate::api {
namespace {

struct UnservedApi {
  // Separated by spaces. Each is below /v1/ and stands for all that is below it; `*` is any id.
  std::string_view paths;
  std::string_view name;
  std::string_view instead;
  std::string_view method;  // Empty for all.
};

constexpr UnservedApi kUnservedApis[] = {
    {"batches messages/batches", "batches", "Send each request by itself"},
    {"completions complete", "legacy text completions", "Use /v1/chat/completions"},
    {"assistants threads", "the Assistants API", "Use /v1/responses"},
    {"conversations", "conversations that the vendor keeps",
     "Use `previous_response_id` on /v1/responses"},
    {"responses/*/cancel", "responses that run in the background",
     "Close a response's connection to cancel it"},
    {"responses/*/input_items", "the list of a response's input"},
    {"chat/completions", "stored chat completions", "Use /v1/responses with `store`", "GET"},
    {"chat/completions/*", "stored chat completions", "Use /v1/responses with `store`"},
    {"realtime live", "realtime and live sessions",
     "Use /v1/audio/transcriptions and /v1/audio/speech"},
    {"audio/voices audio/voice_consents", "custom voices"},
    {"images/variations", "image variations", "Use /v1/images/edits"},
    {"videos", "videos"},
    {"fine_tuning", "fine-tuning"},
    {"models/*", "the deletion of fine-tuned models", "", "DELETE"},
    {"evals", "evals"},
    {"decisions", "decisions"},
    {"vector_stores", "vector stores", "Use /v1/embeddings with a store of your own"},
    {"uploads", "uploads in parts", "Use /v1/files"},
    {"skills", "skills that the vendor keeps"},
    {"chatkit", "ChatKit"},
    {"agents sessions environments deployments deployment_runs dreams memory_stores tunnels vaults",
     "agents that the vendor hosts", "To run code, use a model with `:agent`, or /v1/executions"},
    {"safety compliance content_provenance_checks user_profiles",
     "the vendor's safety and compliance reviews"},
    {"organization organizations projects oauth webhook_endpoints webhook_event_types",
     "the administration of the vendor's account",
     "Sandgate's own keys and spending are at /v1/keys and /v1/usage"},
};

bool lies_below(const std::vector<std::string_view>& segments, std::string_view pattern) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const auto fits = [](std::string_view want, std::string_view is) {
    return want == "*" || want == is;
  };
  return wanted.size() <= segments.size() &&
         std::equal(wanted.begin(), wanted.end(), segments.begin(), fits);
}

}  // namespace

std::optional<Error> explain_unserved(std::string_view method, std::string_view path) {
  constexpr std::string_view kRoot = "/v1/";
  if (!path.starts_with(kRoot)) {
    return std::nullopt;
  }
  const std::vector<std::string_view> segments = split(path.substr(kRoot.size()), '/');
  const auto covers = [&](std::string_view pattern) { return lies_below(segments, pattern); };
  for (const UnservedApi& api : kUnservedApis) {
    if ((api.method.empty() || api.method == method) &&
        std::ranges::any_of(split(api.paths, ' '), covers)) {
      return Error{.code = Code::kNotFound,
                   .message = fmt::format("Sandgate does not serve {}{}{}", api.name,
                                          api.instead.empty() ? "" : ". ", api.instead),
                   .reason = "unsupported_route"};
    }
  }
  return std::nullopt;
}

}  // namespace sandgate::api
