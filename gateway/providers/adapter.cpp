#include "gateway/providers/adapter.h"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/encoding/fitted_request.h"
#include "gateway/providers/encoding/history.h"
#include "gateway/providers/encoding/hosted_history.h"
#include "gateway/providers/encoding/media.h"
#include "gateway/providers/encoding/parameter_names.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

// An empty last turn is no prefill, and only the history knows which turns are left out. Whether
// a paused turn can go on, only its encoder knows.
bool ends_in_prefill(const chat::Request& request) {
  return !request.messages.empty() && request.messages.back().role == chat::Role::kAssistant &&
         std::ranges::none_of(request.messages.back().parts, is_hosted) &&
         History(request, {}).ends_in_prefill();
}

std::optional<std::int64_t> most_tools_of(const router::Model& model) {
  constexpr std::int64_t kMostForGemini = 512;
  constexpr std::int64_t kMostForDeepSeek = 128;
  if (const std::optional<std::int64_t> most = model.quirks.limit("max_tools")) {
    return most;
  }
  if (model.family == "gemini") {
    return kMostForGemini;
  }
  return model.provider == "deepseek" ? std::optional(kMostForDeepSeek) : std::nullopt;
}

}  // namespace

Status Adapter::check_options(const chat::Request& request, const router::Model& model) const {
  if (request.choices > 1 && !gives_several_choices(request, model)) {
    return unsupported(model, "several choices (n above 1)", "n");
  }
  if (const std::optional<std::int64_t> most = most_tools_of(model);
      most && std::ssize(request.tools) > *most) {
    return unsupported(model, fmt::format("more than {} tools", *most), "tools");
  }
  if (!takes_prefill(model) && ends_in_prefill(request)) {
    return unsupported_prefill(model);
  }
  TRY_OK(check_hosted_tools(request, model, hosted_support(model)));
  return check_media(request, model);
}

Status Adapter::check_full_service(const chat::Request& request, const router::Model& model) const {
  if (forces_tool(request) && model.quirks.no_forced_tools) {
    return unsupported(model, "a tool_choice that forces a tool call", "tool_choice");
  }
  if (!runs_hosted_tools(request, model, hosted_support(model))) {
    return unsupported(model, "a tool that the provider is to run", "tools");
  }
  return check_options(request, model);
}

Result<WireRequest> Adapter::encode(const chat::Request& request,
                                    const router::Model& model) const {
  TRY_OK(check_options(request, model));
  const FittedRequest fitted(request, model, hosted_support(model));
  TRY(WireRequest wire, write_request(fitted.get(), model));
  wire.dropped.insert(wire.dropped.end(), fitted.dropped().begin(), fitted.dropped().end());
  return wire;
}

std::unique_ptr<Decoder> Adapter::make_decoder(const chat::Request& request,
                                               const router::Model& model,
                                               std::size_t max_event_bytes) const {
  Reply reply{.choices_asked = request.choices,
              .stop_sequences = request.stop,
              .wants_json = request.format.kind != chat::OutputFormat::Kind::kText,
              .may_cite = request.hosted.web_search || request.hosted.web_fetch ||
                          asks_for_citations(request)};
  for (const chat::Tool& tool : request.tools) {
    if (std::string sent = wire_tool_name(tool_name_rules(), tool.name); sent != tool.name) {
      reply.tool_names[std::move(sent)] = tool.name;
    }
  }
  return ParameterNames(request, model)
      .restore_after(make_reply_decoder(make_reader(model, max_event_bytes), std::move(reply),
                                        max_event_bytes));
}

ProviderFault Adapter::decode_error(int http_status, std::string_view body) const {
  return classify_error(http_status, Json::parse(body).value_or(Json()));
}

Result<WireRequest> Adapter::encode_embeddings(const chat::EmbeddingRequest& /*request*/,
                                               const router::Model& model) const {
  return unsupported(model, "embeddings", "model");
}

Decoded<Embeddings> Adapter::decode_embeddings(std::string_view body) const {
  const Result<Json> reply = Json::parse(body);
  if (!reply) {
    return broken_reply("the reply is not valid JSON");
  }
  if (reply->has("error")) {
    return std::unexpected(classify_inline_error(*reply));
  }
  Embeddings result = read_embeddings(*reply);
  const auto is_empty = [](const std::vector<float>& values) { return values.empty(); };
  if (result.vectors.empty() ||
      std::any_of(result.vectors.begin(), result.vectors.end(), is_empty)) {
    return broken_reply("the reply lacks an embedding");
  }
  return result;
}

}  // namespace sandgate::providers
