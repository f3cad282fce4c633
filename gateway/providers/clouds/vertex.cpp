// Google's Vertex AI, which serves Gemini and Claude.
#include <fmt/core.h>

#include "common/text.h"
#include "gateway/providers/clouds/cloud.h"
#include "gateway/providers/clouds/google.h"
#include "gateway/providers/clouds/hosted_body.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kVertexBetas[] = {
    "claude-code-20250219",
    "mid-conversation-system-clear-at-2026-08-21",
    "model-context-window-exceeded-2025-08-26",
    "output-128k-2025-02-19",
    "per-turn-control-2026-07-01",
    "structured-outputs-2025-11-13",
    "structured-outputs-2025-12-15",
    "task-budgets-2026-03-13",
    "thinking-token-count-2026-05-13",
    "token-efficient-tools-2025-02-19",
    "web-search-2025-03-05",
};

std::string vertex_host(const std::string& location) {
  if (location == "us" || location == "eu") {
    return fmt::format("aiplatform.{}.rep.googleapis.com", location);
  }
  return (location == "global" ? "" : location + "-") + "aiplatform.googleapis.com";
}

std::string claude_path(const std::string& place, std::string_view model, std::string_view verb) {
  return fmt::format("/v1{}/publishers/anthropic/models/{}:{}", place, percent_encode(model, "@"),
                     verb);
}

Vendor vertex_vendor(const std::string& location, const std::string& place) {
  return {.name = "vertex",
          .adapter = vendor_of("gemini").adapter,
          .base_url = "https://" + vertex_host(location),
          .key_header_start = "x-goog-api-key: ",
          // Listing models needs a permission of its own. This is refused once the caller is known.
          .probe = {.path = claude_path(place, "count-tokens", "rawPredict"), .body = "{}"}};
}

class Vertex final : public Cloud {
 public:
  Vertex(const ConfigSection& table, const std::string& location, std::string place)
      : Cloud(vertex_vendor(location, place), google_sign_in(table)),
        place_(std::move(place)),
        ids_(table, "model_ids"),
        betas_(kVertexBetas, table) {}

  [[nodiscard]] Result<WireRequest> address(WireRequest request, const router::Model& model,
                                            bool is_stream) const override {
    return model.family == "claude" ? address_claude(std::move(request), model, is_stream)
                                    : address_gemini(std::move(request), model);
  }

 private:
  [[nodiscard]] Result<WireRequest> address_claude(WireRequest request, const router::Model& model,
                                                   bool is_stream) const {
    const auto [name, date] = dated_name(model);
    const std::string id = ids_.find(model).value_or(date.empty() ? name : name + "@" + date);
    const std::string route = request.path.substr(0, request.path.find('?'));
    const bool is_count = route == "/v1/messages/count_tokens";
    if (!is_count && route != "/v1/messages") {
      return route_not_served(model);
    }
    request.path = claude_path(place_, is_count ? "count-tokens" : id,
                               is_stream ? "streamRawPredict" : "rawPredict");
    if (const std::vector<std::string> betas = betas_.take_from(request); !betas.empty()) {
      request.headers.push_back("anthropic-beta: " + join(betas, ","));
    }
    TRY_OK(edit_body(request,
                     {{"model", is_count ? Json(id) : Json()},
                      {"anthropic_version", take_api_version(request, "vertex-2023-10-16")}}));
    return request;
  }

  [[nodiscard]] Result<WireRequest> address_gemini(WireRequest request,
                                                   const router::Model& model) const {
    const std::size_t verb = request.path.rfind(':');
    if (verb == std::string::npos || !request.path.substr(verb).contains("enerateContent")) {
      return route_not_served(model);
    }
    request.path = fmt::format("/v1beta1{}/publishers/google/models/{}{}", place_,
                               percent_encode(ids_.find(model).value_or(model.upstream_id), "@"),
                               request.path.substr(verb));
    return request;
  }

  std::string place_;  // "/projects/NAME/locations/NAME"
  ModelNames ids_;
  KnownBetas betas_;
};

}  // namespace

std::shared_ptr<Cloud> read_vertex(const ConfigSection& table) {
  const std::string location = read_place(table, "location", "global");
  return std::make_shared<Vertex>(
      table, location,
      fmt::format("/projects/{}/locations/{}", read_place(table, "project"), location));
}

}  // namespace sandgate::providers
