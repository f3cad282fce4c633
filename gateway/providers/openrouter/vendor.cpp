// OpenRouter, which resells other hosts' models through Chat Completions. A request reaches the
// model's maker nearly unchanged, so some rules depend on the model's family.
#include <algorithm>
#include <cmath>

#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/openai_format/format_adapter.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

// The ProviderState::origin of {family, details}. It is stored, so it never changes.
constexpr std::string_view kOpenRouterOrigin = "openrouter";

constexpr std::size_t kMaxReasoningDetails = 1024;
constexpr double kPartsPerMillion = 1e6;
constexpr double kMaxCostDollars = 1e6;

// OpenRouter passes over what a host does not take, and does not say so.
constexpr std::string_view kRefusedParameters[] = {"prompt_cache_key", "service_tier"};
constexpr std::string_view kRefusedByGpt[] = {"prompt_cache_key", "service_tier", "top_k"};
constexpr std::string_view kRefusedByGemini[] = {
    "prompt_cache_key", "service_tier", "frequency_penalty", "presence_penalty",
    "logprobs",         "top_logprobs", "logit_bias"};
constexpr std::string_view kRefusedByClaude[] = {
    "prompt_cache_key", "service_tier", "frequency_penalty", "presence_penalty",
    "logprobs",         "top_logprobs", "logit_bias",        "seed"};
// Of a model with many hosts, only some take these. To insist on one that does could leave none.
constexpr std::string_view kTakenBySomeHosts[] = {
    "top_k", "frequency_penalty",  "presence_penalty", "logprobs", "top_logprobs", "logit_bias",
    "seed",  "parallel_tool_calls"};

// In dollars per million tokens. OpenRouter compares it with a host's price for short prompts.
Json ceiling_of(const PriceCard& price, NanoCredits Rates::* rate) {
  NanoCredits dearest = price.rates.*rate;
  for (const PriceChange& change : price.changes) {
    dearest = std::max(dearest, change.rates.*rate);
  }
  const double factor = static_cast<double>(price.ceiling_ppm) / kPartsPerMillion;
  const auto ceiling = static_cast<NanoCredits>(static_cast<double>(dearest) * factor);
  return Json::decimal(format_credits(ceiling));
}

// The request's `provider` object: only hosts that do not keep prompts, and that charge no more
// than the hold allows for.
Json host_rules(const router::Model& model) {
  // A hold has no room for a fee on each request.
  Json max_price = Json::object({{"prompt", ceiling_of(model.price, &Rates::input)},
                                 {"completion", ceiling_of(model.price, &Rates::output)},
                                 {"request", 0}});
  return Json::object({{"data_collection", "deny"}, {"max_price", std::move(max_price)}});
}

bool has_many_hosts(const router::Model& model) {
  return model.family != "claude" && model.family != "gpt" && model.family != "gemini";
}

// What OpenRouter says that it charged, if that is the whole charge.
std::optional<NanoCredits> reported_cost(const Json& usage) {
  const double fee = usage["cost"].as_double(-1);
  // With the operator's own key at the host, `cost` is only OpenRouter's fee.
  const double host = usage["is_byok"].as_bool()
                          ? usage["cost_details"]["upstream_inference_cost"].as_double(-1)
                          : 0;
  if (fee < 0 || host < 0 || fee + host > kMaxCostDollars) {
    return std::nullopt;
  }
  // Rounds up, but not for the noise of binary fractions: 4.01e-05 is 40,100 exactly.
  constexpr double kNoise = 1e-4;
  return static_cast<NanoCredits>(std::ceil((fee + host) * kNanoPerCredit - kNoise));
}

// The request's `reasoning` object: a budget in tokens where one is wanted and fits, else an
// effort.
Json reasoning_options(const ChatDraft& draft) {
  const router::Quirks& quirks = draft.model.quirks;
  Thinking& thinking = draft.thinking;
  const bool is_claude = draft.model.family == "claude";
  const bool takes_only_budget = quirks.efforts.empty() || (is_claude && !quirks.adaptive_thinking);
  if (thinking.is_on && quirks.max_thinking_budget > 0 &&
      (takes_only_budget || draft.request.reasoning.budget_tokens)) {
    const std::int64_t budget = thinking_budget(draft.request, draft.model);
    // Claude refuses a budget together with a forced tool call.
    const bool is_barred = is_claude && forces_tool(draft.request);
    if (budget < output_cap(draft.request, draft.model) && !is_barred) {
      return Json::object({{"max_tokens", budget}});
    }
    if (takes_only_budget && !quirks.always_thinks) {
      cancel_thinking(thinking, draft.parameters);
    }
  }
  return thinking.effort.empty() ? Json::object({{"enabled", thinking.is_on}})
                                 : Json::object({{"effort", thinking.effort}});
}

Json openrouter_search_tool(const chat::WebSearch& search, Parameters& parameters) {
  Json options;
  parameters.send(kSearchBound, options, "max_uses");
  parameters.send(kSearchLocation, options, "user_location");
  parameters.send(kSearchContextSize, options, "search_context_size");
  set_if_given(options, "allowed_domains", search.domains.allowed);
  set_if_given(options, "excluded_domains", search.domains.blocked);
  // A maker's own search, which is the default, ignores the bound and some of the filters.
  options.set("engine", "exa");
  return Json::object({{"type", "openrouter:web_search"}, {"parameters", std::move(options)}});
}

// Gemini refuses a tool call without a signature. It takes this one for another model's call.
Json placeholder_signature(const std::string& first_call_id) {
  return Json::object({{"type", "reasoning.encrypted"},
                       {"data", "skip_thought_signature_validator"},
                       {"id", first_call_id},
                       {"format", "google-gemini-v1"},
                       {"index", 0}});
}

// Joins the pieces of OpenRouter's reasoning_details, which have to go back whole.
class ReasoningDetails final : public ReasoningKeeper {
 public:
  explicit ReasoningDetails(std::string family) : family_(std::move(family)) {}

  bool on_message(const Json& message) override {
    for (const Json& piece : message["reasoning_details"].items()) {
      add(piece);
    }
    return details_.size() <= kMaxReasoningDetails;
  }

  void on_end(AnswerWriter& answer) override {
    if (!details_.empty()) {
      answer.keep_state({.origin = std::string(kOpenRouterOrigin),
                         .data = Json::object({{"family", family_}, {"details", take()}})});
    }
  }

  [[nodiscard]] std::size_t held_bytes() const override { return bytes_; }

 private:
  struct Detail {
    Json fields;
    std::string text_field;
    std::string text;
  };

  void add(const Json& piece) {
    const bool extends = !details_.empty() && piece["type"].as_string() != "reasoning.encrypted" &&
                         details_.back().fields["type"] == piece["type"] &&
                         details_.back().fields["index"] == piece["index"];
    Detail& detail = extends ? details_.back() : details_.emplace_back();
    for (const JsonMember& field : piece.members()) {
      const std::string& text = field.value.as_string();
      bytes_ += field.key == "type" || field.key == "format" ? 0 : text.size();
      if ((field.key == "text" || field.key == "summary") && field.value.is_string()) {
        detail.text_field = field.key;
        detail.text += text;
      } else if (!field.value.is_null() && field.value != Json("")) {
        detail.fields.set(field.key, field.value);
      }
    }
  }

  Json take() {
    Json list = Json::array();
    for (Detail& detail : details_) {
      if (!detail.text_field.empty()) {
        detail.fields.set(detail.text_field, std::move(detail.text));
      }
      list.push(std::move(detail.fields));
    }
    return list;
  }

  std::string family_;
  std::vector<Detail> details_;
  std::size_t bytes_ = 0;
};

class OpenRouterAdapter final : public OpenAiFormatAdapter {
  [[nodiscard]] ServerRules rules(const router::Model& model) const override {
    const bool is_claude = model.family == "claude";
    ServerRules rules{
        .refused_parameters = kRefusedParameters,
        .documents = Documents::kInlineOrLinked,
        .hosted_tools = {.web_search = true, .allowed_domains = true, .blocked_domains = true},
        // Only these two makers have rules for ids. Other models may read the ids that they wrote.
        .needs_plain_call_ids = is_claude || model.family == "gpt",
        .needs_one_system_message = has_many_hosts(model),
        .takes_lists_of_text = true,
        .takes_null_content = true,
    };
    if (is_claude) {
      rules.refused_parameters = kRefusedByClaude;
      rules.thinking_fixes_sampling = true;
      rules.takes_top_p_with_temperature = false;
    } else if (model.family == "gpt") {
      rules.refused_parameters = kRefusedByGpt;
    } else if (model.family == "gemini") {
      rules.refused_parameters = kRefusedByGemini;
    }
    return rules;
  }

  void add_own_fields(const router::Model& model, Json& body) const override {
    body.set("provider", host_rules(model));
  }

  void write_thinking(const ChatDraft& draft) const override {
    if (draft.thinking.order != Thinking::Order::kNone) {
      draft.body.set("reasoning", reasoning_options(draft));
    }
  }

  void restore_reasoning(const ChatDraft& draft, const Turn& turn, Json& message) const override {
    for (const chat::Part* part : turn.parts) {
      const chat::ProviderState& state = part->state;
      if (state.origin == kOpenRouterOrigin && state.data["family"] == Json(draft.model.family)) {
        for (const Json& detail : state.data["details"].items()) {
          message.slot("reasoning_details").push(detail);
        }
      }
    }
    if (draft.model.quirks.checks_signatures && !turn.calls.empty() &&
        !message.has("reasoning_details")) {
      message.slot("reasoning_details").push(placeholder_signature(turn.calls.front().id));
    }
  }

  void finish_request(const ChatDraft& draft) const override {
    if (const auto& search = draft.request.hosted.web_search) {
      draft.body.slot("tools").push(openrouter_search_tool(*search, draft.parameters));
    }
    if (!has_many_hosts(draft.model)) {
      return;
    }
    if (draft.body["response_format"]["json_schema"]["strict"].as_bool()) {
      // Otherwise a host that cannot enforce the schema would ignore it.
      draft.body.slot("provider").set("require_parameters", true);
      return;
    }
    for (const std::string_view name : kTakenBySomeHosts) {
      if (draft.body.has(name)) {
        draft.parameters.drop(name);
      }
    }
  }

  [[nodiscard]] std::unique_ptr<ReasoningKeeper> make_reasoning_keeper(
      const ReplySource& source) const override {
    return std::make_unique<ReasoningDetails>(source.family);
  }

  void read_cost(const Json& usage, Metering& metering) const override {
    if (usage.has("cost")) {
      metering.reported_cost = reported_cost(usage);
    }
  }
};

}  // namespace

const Vendor& openrouter_vendor() {
  static const OpenRouterAdapter adapter;
  static const Vendor vendor{
      .name = "openrouter",
      .adapter = adapter,
      .base_url = "https://openrouter.ai/api/v1",
      .base_url_variable = "SANDGATE_OPENROUTER_BASE_URL",
      .key_variable = "OPENROUTER_API_KEY",
      // The list of models is public, so it would prove nothing about a key.
      .probe = {.path = "/key"},
  };
  return vendor;
}

}  // namespace sandgate::providers
