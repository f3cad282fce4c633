#include "gateway/providers/forwarding/forwarded_request.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/encoding/request_options.h"
#include "gateway/providers/forwarding/fit.h"
#include "gateway/providers/forwarding/json_edits.h"
#include "gateway/providers/forwarding/speakers.h"
#include "gateway/providers/openai_format/format_adapter.h"

namespace sandgate::forwarding {
namespace {

constexpr std::int64_t kLongContextTokens = 1'000'000;
constexpr std::string_view kEncryptedReasoning = "reasoning.encrypted_content";

// OpenAI takes a picture back as its own item only from a response that it has stored.
std::string drawing_as_message(JsonView item) {
  const JsonView format = item["output_format"];
  return fmt::format(
      R"({{"role":"user","content":[{{"type":"input_text","text":"[The picture that you made]"}},)"
      R"({{"type":"input_image","image_url":"data:image/{};base64,{}}}]}})",
      format.is_any({"jpeg", "webp"}) ? format.text() : "png", item["result"].raw().substr(1));
}

class RequestEditor {
 public:
  RequestEditor(const NativeRequest& request, const router::Model& model)
      : request_(request),
        root_(request.root),
        model_(model),
        speaker_(speaker_for(request.dialect, model)) {
    edits_.set(root_, "model", json_string(model.upstream_id));
    remove_own_fields();
    drop_account_options();
    if (request.dialect == Dialect::kMessages) {
      write_betas();
    } else if (speaker_ == Speaker::kOpenAi) {
      wire_.headers = request.headers;
    }
    if (request.dialect == Dialect::kResponses) {
      drop_stored_items();
    }
  }

  void limit(const CallLimits& limits) {
    if (!request_.outline.service_tier.empty() && !limits.has_service_tier) {
      drop(root_[request_.dialect == Dialect::kMessages ? "speed" : "service_tier"]);
    }
    drop_refused_tuning();
    if (!limits.routed_effort.empty()) {
      set_effort(json_string(limits.routed_effort));
    }
    switch (request_.dialect) {
      case Dialect::kMessages:
        limit_messages(limits);
        break;
      case Dialect::kResponses:
        limit_responses(limits);
        break;
      case Dialect::kChatCompletions:
        limit_chat(limits);
        break;
    }
  }

  providers::WireRequest finish() && {
    if (!betas_.empty()) {
      wire_.headers.push_back("anthropic-beta: " + join(betas_, ","));
    }
    wire_.body = edits_.apply(root_);
    return std::move(wire_);
  }

 private:
  void drop(JsonView member, std::string_view name = {}) {
    name = name.empty() ? member.key() : name;
    if (!member.is_null() && std::ranges::count(wire_.dropped, name) == 0) {
      wire_.dropped.emplace_back(name);
    }
    edits_.remove(member);
  }

  void remove_own_fields() {
    edits_.remove(root_["workspace"]);
    edits_.remove(root_["max_cost"]);
    const JsonView fallbacks = root_["fallbacks"];
    // Anthropic's own fallbacks would bill a model that no hold covers.
    if (fallbacks.is_string() || fallbacks.size() > request_.outline.fallbacks.size()) {
      drop(fallbacks);
    }
    edits_.remove(fallbacks);
  }

  // They act on the operator's account, or would compare a prompt with another tenant's. Without a
  // code tool, a container is one that Anthropic made for its web tools, and makes anew.
  void drop_account_options() {
    for (const std::string_view key :
         {"billing_policy", "fallback_credit_token", "user_profile_id", "workspace_id",
          "access_programs", "storage_routing", "container"}) {
      drop(root_[key]);
    }
    if (const JsonView id = root_["diagnostics"]["previous_message_id"]; !id.is_null()) {
      drop(id, "diagnostics.previous_message_id");
    }
    drop(root_["prompt_cache_options"]["comparison_response_id"],
         "prompt_cache_options.comparison_response_id");
  }

  void write_betas() {
    for (const std::string& beta : request_.betas) {
      // The catalogue has no price for a longer context than the model's row names. The other
      // kinds sign in as a person, or spend on another model or account.
      const bool is_barred =
          (beta.starts_with("context-1m") && model_.context_tokens < kLongContextTokens) ||
          beta.starts_with("oauth-") || beta.starts_with("server-side-fallback-") ||
          beta.starts_with("user-profiles-");
      if (is_barred) {
        wire_.dropped.push_back("anthropic-beta." + beta);
      } else {
        betas_.push_back(beta);
      }
    }
    wire_.headers = request_.headers;
  }

  // The provider would look these up by their ids, among those of all tenants. The caller's own
  // have been put in their place by now.
  void drop_stored_items() {
    edits_.remove(root_["previous_response_id"]);
    JsonView before;
    for (const JsonView item : request_.turns()) {
      if (is_item_reference(item) || is_item_stub(item)) {
        drop(item, item["type"].is("reasoning") ? "input.reasoning" : "input.id");
      } else if (item["type"].is("image_generation_call")) {
        edits_.replace(item, drawing_as_message(item));
        // Reasoning is refused without the item that it led to.
        edits_.remove(before["type"].is("reasoning") ? before : JsonView());
      }
      before = item;
    }
  }

  void set_effort(const std::string& effort) {
    if (request_.dialect == Dialect::kChatCompletions && speaker_ != Speaker::kOpenRouter) {
      edits_.set(root_, "reasoning_effort", effort);
      return;
    }
    const std::string_view key =
        request_.dialect == Dialect::kMessages ? "output_config" : "reasoning";
    if (root_[key].is_object()) {
      edits_.set(root_[key], "effort", effort);
    } else {
      edits_.set(root_, key, R"({"effort":)" + effort + "}");
    }
  }

  void drop_refused_tuning() {
    const bool is_claude = model_.family == "claude";
    const bool is_fixed = model_.quirks.no_sampling ||
                          ((is_claude || model_.family == "gpt") && will_think(request_, model_));
    if (is_fixed) {
      for (const std::string_view key : {"top_p", "top_k", "frequency_penalty", "presence_penalty",
                                         "logit_bias", "logprobs", "top_logprobs"}) {
        drop(root_[key]);
      }
      const std::string_view temperature = root_["temperature"].raw();
      if (model_.quirks.no_sampling || (temperature != "1" && temperature != "1.0")) {
        drop(root_["temperature"]);
      }
    } else if (is_claude && root_.has("temperature")) {
      drop(root_["top_p"]);
    }
    if (speaker_ == Speaker::kAnthropic) {
      return;
    }
    for (const std::string_view key : format_adapter_of(model_).rules(model_).refused_parameters) {
      drop(root_[key]);
    }
    if (!model_.quirks.verbosity) {
      drop(root_["verbosity"]);
      drop(root_["text"]["verbosity"]);
    }
  }

  void limit_messages(const CallLimits& limits) {
    wire_.path = "/v1/messages";
    const std::int64_t cap = limits.output_cap;
    edits_.set(root_, "max_tokens", std::to_string(cap));
    for (const JsonView option : root_) {
      // Anthropic refuses most options with this value, which many libraries write for "not set".
      const bool is_set_here = option.key() == "max_tokens" ||
                               (option.key() == "output_config" && !limits.routed_effort.empty());
      if (option.is_null() && !is_set_here) {
        edits_.remove(option);
      }
    }
    if (limits.omits_reasoning) {
      let_moved_thinking_go();
    }
    const JsonView budget = root_["thinking"]["budget_tokens"];
    if (cap < request_.outline.max_output_tokens && budget.integer() >= cap) {
      const std::int64_t fitting = std::max(cap - cap / 4, model_.quirks.min_thinking_budget);
      if (fitting < cap) {
        edits_.replace(budget, std::to_string(fitting));
      } else {
        drop(root_["thinking"], "reasoning");
      }
    }
    for (const JsonView tool : request_.web_searches) {
      edits_.set(tool, "max_uses", std::to_string(limits.hosted.web_search->max_uses));
    }
    for (const JsonView tool : request_.web_fetches) {
      const chat::WebFetch& fetch = *limits.hosted.web_fetch;
      edits_.set(tool, "max_uses", std::to_string(fetch.max_uses));
      edits_.set(tool, "max_content_tokens", std::to_string(*fetch.max_content_tokens));
    }
  }

  void let_moved_thinking_go() {
    const std::string binding = R"({"prefix_mismatch_behavior":"drop_block"})";
    if (root_["thinking"].is_object()) {
      edits_.set(root_["thinking"], "block_binding", binding);
    } else {
      edits_.set(root_, "thinking", R"({"type":"adaptive","block_binding":)" + binding + "}");
    }
    betas_.emplace_back(providers::kBindingBeta);
    wire_.dropped.emplace_back("messages.thinking");
  }

  void limit_responses(const CallLimits& limits) {
    wire_.path = "/responses";
    edits_.set(root_, "max_output_tokens", std::to_string(limits.output_cap));
    const chat::HostedTools& hosted = limits.hosted;
    if (hosted.any()) {
      std::int64_t most = root_["max_tool_calls"].integer().value_or(chat::kDefaultMaxSearches);
      most = hosted.web_search ? std::min(most, hosted.web_search->max_uses) : most;
      most = hosted.image_generation ? std::min(most, hosted.image_generation->max_uses) : most;
      edits_.set(root_, "max_tool_calls", std::to_string(most));
    }
    // What the provider never stores, no tenant can reach there. Sandgate keeps it in its stead.
    edits_.set(root_, "store", "false");
    if (model_.capabilities.reasoning) {
      include_encrypted_reasoning();
    }
    for (const JsonView item : request_.turns()) {
      if (limits.omits_reasoning && item["type"].is("reasoning")) {
        drop(item, "input.reasoning");
      } else if (limits.omits_reasoning) {
        edits_.remove(item["id"]);  // By its id, OpenAI would miss the reasoning before it.
      }
    }
    if (!model_.capabilities.reasoning) {
      for (const JsonView entry : root_["include"]) {
        if (entry.is(kEncryptedReasoning)) {
          edits_.remove(entry);
        }
      }
    }
  }

  void include_encrypted_reasoning() {
    const JsonView include = root_["include"];
    for (const JsonView entry : include) {
      if (entry.is(kEncryptedReasoning)) {
        return;
      }
    }
    if (include.is_null()) {
      edits_.set(root_, "include", "[" + json_string(kEncryptedReasoning) + "]");
    } else {
      edits_.append(include, json_string(kEncryptedReasoning));
    }
  }

  void limit_chat(const CallLimits& limits) {
    wire_.path = "/chat/completions";
    const providers::OpenAiFormatAdapter& server = format_adapter_of(model_);
    // A server may ignore a cap under the name that it does not know, leaving the output uncapped.
    const bool has_new_name =
        server.rules(model_).needs_max_completion_tokens || model_.quirks.max_completion_tokens;
    edits_.remove(root_[has_new_name ? "max_tokens" : "max_completion_tokens"]);
    edits_.set(root_, has_new_name ? "max_completion_tokens" : "max_tokens",
               std::to_string(limits.output_cap));
    const JsonView options = root_["stream_options"];
    if (!request_.outline.stream) {
      edits_.remove(options);
    } else if (options.is_object()) {
      edits_.set(options, "include_usage", "true");
    } else {
      edits_.set(root_, "stream_options", R"({"include_usage":true})");
    }
    if (speaker_ != Speaker::kOpenAi) {
      edits_.remove(root_["store"]);
    }
    if (speaker_ == Speaker::kCompatible) {
      // Some of these servers refuse the fields that concern only OpenAI's own service.
      for (const std::string_view key : {"user", "safety_identifier", "metadata", "service_tier"}) {
        drop(root_[key]);
      }
    }
    add_servers_fields(server);
  }

  // They win over the client's, whose other members stay.
  void add_servers_fields(const providers::OpenAiFormatAdapter& server) {
    Json own;
    server.add_own_fields(model_, own);
    for (const JsonMember& field : own.members()) {
      const JsonView clients = root_[field.key];
      if (!clients.is_object()) {
        edits_.set(root_, field.key, field.value.dump());
      }
      for (const JsonMember& member : field.value.members()) {
        edits_.set(clients, member.key, member.value.dump());
      }
    }
  }

  const NativeRequest& request_;
  JsonView root_;
  const router::Model& model_;
  Speaker speaker_;
  JsonEdits edits_;
  std::vector<std::string> betas_;
  providers::WireRequest wire_;
};

}  // namespace

providers::WireRequest write_forwarded(const NativeRequest& request, const router::Model& model,
                                       const CallLimits& limits) {
  RequestEditor editor(request, model);
  editor.limit(limits);
  return std::move(editor).finish();
}

Result<providers::WireRequest> write_for_makers_route(const NativeRequest& request,
                                                      const router::Model& model,
                                                      std::string_view path) {
  const Speaker speaker = speaker_for(request.dialect, model);
  if ((speaker != Speaker::kAnthropic && speaker != Speaker::kOpenAi) ||
      fit_of(request, model) == Fit::kNone) {
    return providers::unsupported(model, "this request as it was written", "model");
  }
  providers::WireRequest wire = RequestEditor(request, model).finish();
  wire.path = path;
  return wire;
}

}  // namespace sandgate::forwarding
