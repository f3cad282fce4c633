#include "gateway/providers/encoding/request_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/crypto.h"

namespace sandgate::providers {
namespace {

struct Effort {
  std::string_view name;
  std::int64_t budget_tokens;
};

// Our own scale, for models that take the one and requests that give the other.
constexpr Effort kEfforts[] = {{"none", 0},      {"minimal", 1024}, {"low", 2048},
                               {"medium", 8192}, {"high", 16'384},  {"xhigh", 32'768},
                               {"max", 65'536}};
constexpr std::string_view kUsualEffort = "medium";
constexpr std::string_view kReasoning = "reasoning";
constexpr std::string_view kEffort = "effort";

std::ptrdiff_t rank_of(std::string_view effort) {
  const auto is_named = [&](const Effort& entry) { return entry.name == effort; };
  return std::find_if(std::begin(kEfforts), std::end(kEfforts) - 1, is_named) - kEfforts;
}

std::string_view effort_of_budget(std::int64_t budget_tokens) {
  const auto covers = [&](const Effort& entry) { return entry.budget_tokens >= budget_tokens; };
  // A budget is a limit, not a wish to reach it, so none stands for more than "high".
  return std::find_if(kEfforts + 1, kEfforts + rank_of("high"), covers)->name;
}

// Of two that are equally near, the higher. Never "none".
std::string nearest_effort(std::string_view wanted, const std::vector<std::string>& offered) {
  const auto distance = [&](std::string_view effort) {
    return std::abs(rank_of(effort) - rank_of(wanted));
  };
  std::string nearest;
  for (const std::string& effort : offered) {
    if (effort != "none" && (nearest.empty() || distance(effort) <= distance(nearest))) {
      nearest = effort;
    }
  }
  return nearest;
}

template <typename Number>
void note(Json& parameters, std::string_view name, const std::optional<Number>& value) {
  if (value) {
    parameters.set(name, *value);
  }
}

Json location_json(const chat::UserLocation& place) {
  Json location;
  set_if_given(location, "city", place.city);
  set_if_given(location, "region", place.region);
  set_if_given(location, "country", place.country);
  set_if_given(location, "timezone", place.timezone);
  if (!location.is_null()) {
    location.set("type", "approximate");
  }
  return location;
}

}  // namespace

Failure unsupported(const router::Model& model, std::string_view feature, std::string field) {
  return Failure(
      Error{.code = Code::kInvalid,
            .message = fmt::format("The model {} does not support {}.", model.id, feature),
            .reason = std::string(kUnsupportedFeature),
            .field = std::move(field)});
}

Parameters::Parameters(const chat::Request& request) {
  const chat::Tuning& tuning = request.tuning;
  note(unsent_, "temperature", tuning.temperature);
  note(unsent_, "top_p", tuning.top_p);
  note(unsent_, "top_k", tuning.top_k);
  note(unsent_, "frequency_penalty", tuning.frequency_penalty);
  note(unsent_, "presence_penalty", tuning.presence_penalty);
  note(unsent_, "seed", tuning.seed);
  note(unsent_, "top_logprobs", tuning.top_logprobs);
  if (tuning.logit_bias.size() > 0) {
    unsent_.set("logit_bias", tuning.logit_bias);
  }
  if (tuning.logprobs) {
    unsent_.set("logprobs", true);
  }
  set_if_given(unsent_, "verbosity", tuning.verbosity);
  set_if_given(unsent_, "prompt_cache_key", tuning.prompt_cache_key);
  set_if_given(unsent_, "service_tier", request.service_tier);
  if (asks_for_citations(request)) {
    unsent_.set("citations", true);
  }
  // A tool's description tells of its grammar, but no provider is made to enforce it.
  if (std::ranges::any_of(request.tools,
                          [](const chat::Tool& tool) { return !tool.grammar.is_null(); })) {
    unsent_.set("tools.grammar", true);
  }
  note_hosted_options(request.hosted);
  // Parallel calls are every provider's default.
  if (!request.tools.empty() && request.parallel_tool_calls == false) {
    unsent_.set("parallel_tool_calls", false);
  }
}

void Parameters::note_hosted_options(const chat::HostedTools& tools) {
  if (const auto& search = tools.web_search) {
    unsent_.set(kSearchBound, search->max_uses);
    if (Json location = location_json(search->location); !location.is_null()) {
      unsent_.set(kSearchLocation, std::move(location));
    }
    set_if_given(unsent_, kSearchContextSize, search->context_size);
    if (search->cached_only) {
      unsent_.set(kSearchIsLive, false);
    }
  }
  if (tools.web_fetch) {
    note(unsent_, kFetchTokens, tools.web_fetch->max_content_tokens);
  }
  if (tools.image_generation) {
    for (const JsonMember& option : tools.image_generation->options.members()) {
      unsent_.set(std::string(kImageOptionPrefix) + option.key, option.value);
    }
  }
}

Json Parameters::take(std::string_view name) {
  Json value = unsent_[name];
  unsent_.erase(name);
  return value;
}

void Parameters::send(std::string_view name, Json& target, std::string_view wire_name) {
  if (has(name)) {
    target.set(wire_name.empty() ? name : wire_name, take(name));
  }
}

std::vector<std::string> Parameters::dropped() const {
  std::vector<std::string> names;
  for (const JsonMember& parameter : unsent_.members()) {
    names.push_back(parameter.key);
  }
  return names;
}

Thinking plan_thinking(const chat::Request& request, const router::Model& model,
                       Parameters& parameters) {
  using Switch = chat::ReasoningOptions::Switch;
  const chat::ReasoningOptions& asked = request.reasoning;
  const router::Quirks& quirks = model.quirks;
  const bool wants_none = asked.effort == "none" || asked.thinking == Switch::kOff;
  const bool has_mode = asked.adaptive || asked.budget_tokens;
  const bool has_effort = !asked.effort.empty() && asked.effort != "none";
  const bool effort_applies = asked.thinking == Switch::kByEffort || quirks.thinks_by_default;
  const bool wants_some = !wants_none && (has_mode || (has_effort && effort_applies));
  if (has_effort && !wants_some) {
    parameters.drop(kEffort);
  }
  if (!model.capabilities.reasoning) {
    if (wants_some) {
      parameters.drop(kReasoning);
    }
    return {};
  }
  if (wants_none && !quirks.always_thinks) {
    return {.order = Thinking::Order::kOff};
  }
  if (wants_none) {
    parameters.drop(kReasoning);
    return {.order = Thinking::Order::kOn,
            .is_on = true,
            .effort = nearest_effort("none", quirks.efforts)};
  }
  if (!wants_some) {
    return {.order = asked.routed_effort.empty() ? Thinking::Order::kNone : Thinking::Order::kOn,
            .is_on = quirks.thinks_by_default,
            .is_shown = asked.want_text,
            .effort = asked.routed_effort};
  }
  std::string wanted = asked.effort;
  if (wanted.empty() && asked.budget_tokens) {
    wanted = effort_of_budget(*asked.budget_tokens);
  } else if (wanted.empty() && !quirks.thinks_by_default && !quirks.adaptive_thinking) {
    wanted = kUsualEffort;
  }
  const bool takes_any = quirks.efforts.empty() || wanted.empty();
  return {.order = Thinking::Order::kOn,
          .is_on = true,
          // A bare effort comes from a dialect that has no way to ask for the text.
          .is_shown = asked.want_text || !has_mode,
          .effort = takes_any ? wanted : nearest_effort(wanted, quirks.efforts)};
}

std::string take_answer_effort(const chat::Request& request, const router::Model& model,
                               Parameters& parameters) {
  if (model.quirks.efforts.empty() || parameters.take(kEffort).is_null()) {
    return {};
  }
  // The models that think by default refuse the top efforts once that is turned off.
  const std::string& effort = request.reasoning.effort;
  const bool is_too_high = model.quirks.thinks_by_default && rank_of(effort) > rank_of("high");
  return nearest_effort(is_too_high ? "high" : effort, model.quirks.efforts);
}

void cancel_thinking(Thinking& thinking, Parameters& parameters) {
  if (thinking.order == Thinking::Order::kOn) {
    parameters.drop(kReasoning);
  }
  thinking = {.order = Thinking::Order::kOff};
}

std::int64_t thinking_budget(const chat::Request& request, const router::Model& model) {
  const chat::ReasoningOptions& asked = request.reasoning;
  const std::int64_t cap = output_cap(request, model);
  const std::string_view effort = asked.effort.empty() ? kUsualEffort : asked.effort;
  std::int64_t budget = asked.budget_tokens.value_or(kEfforts[rank_of(effort)].budget_tokens);
  if (!asked.budget_tokens || budget >= cap) {
    budget = std::min(budget, cap - cap / 4);  // Leaves room for the answer.
  }
  return std::clamp(budget, model.quirks.min_thinking_budget, model.quirks.max_thinking_budget);
}

std::int64_t output_cap(const chat::Request& request, const router::Model& model) {
  const std::int64_t cap = request.max_output_tokens.value_or(model.max_output_tokens);
  return model.max_output_tokens > 0 ? std::min(cap, model.max_output_tokens) : cap;
}

Json stop_sequences(const chat::Request& request, std::size_t most) {
  Json sequences = Json::array();
  for (const std::string& sequence : request.stop) {
    if (!sequence.empty() && sequences.size() < most) {
      sequences.push(sequence);
    }
  }
  return sequences;
}

bool forces_tool(const chat::Request& request) {
  using Mode = chat::ToolChoice::Mode;
  const Mode mode = request.tool_choice.mode;
  return (!request.tools.empty() || request.hosted.any()) &&
         (mode == Mode::kRequired || mode == Mode::kNamed);
}

std::string_view name_of(chat::HostedKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"web_search", "web_fetch", "image_generation",
                                                      "tool_search"};
  return kNames.at(static_cast<std::size_t>(kind));
}

const chat::DocumentInfo* document_of(const chat::Part& part) {
  if (const auto* text = part.as<chat::Text>()) {
    return text->document ? &*text->document : nullptr;
  }
  const auto* media = part.as<chat::Media>();
  return media != nullptr && media->kind == chat::Media::Kind::kDocument ? &media->document
                                                                         : nullptr;
}

bool asks_for_citations(const chat::Request& request) {
  const auto is_citable = [](const chat::Part& part) {
    const chat::DocumentInfo* document = document_of(part);
    return document != nullptr && document->citations;
  };
  return std::ranges::any_of(request.messages, [&](const chat::Message& message) {
    return std::ranges::any_of(message.parts, is_citable);
  });
}

std::string description_of(const chat::Tool& tool) {
  if (tool.input_examples.size() == 0) {
    return tool.description;
  }
  return fmt::format("{}{}Examples of its input: {}", tool.description,
                     tool.description.empty() ? "" : "\n\n", tool.input_examples.dump());
}

void set_if_given(Json& object, std::string_view key, const std::string& text) {
  if (!text.empty()) {
    object.set(key, text);
  }
}

void set_if_given(Json& object, std::string_view key, const std::vector<std::string>& texts) {
  if (!texts.empty()) {
    object.set(key, Json::strings(texts));
  }
}

Failure unsupported_prefill(const router::Model& model) {
  return unsupported(model, "a conversation that ends with an assistant message (prefill)",
                     "messages");
}

std::string json_instruction(const chat::OutputFormat& format, Parameters& parameters) {
  std::string instruction = "Answer with one JSON object and nothing else.";
  if (format.kind == chat::OutputFormat::Kind::kJsonSchema) {
    parameters.drop("response_format.strict");
    instruction += " It must match this JSON Schema: " + format.schema.dump();
  }
  return instruction;
}

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
}

std::string wire_tool_name(ToolNameRules rules, const std::string& name) {
  constexpr std::size_t kKeptLetters = 48;
  constexpr std::size_t kHashLetters = 8;
  const bool starts_badly = rules.starts_with_letter && !name.empty() && name.front() != '_' &&
                            std::isalpha(static_cast<unsigned char>(name.front())) == 0;
  if (name.size() <= rules.max_length && !starts_badly &&
      std::all_of(name.begin(), name.end(), is_name_letter)) {
    return name;
  }
  std::string kept = name.substr(0, kKeptLetters);
  std::replace_if(
      kept.begin(), kept.end(), [](char letter) { return !is_name_letter(letter); }, '_');
  return fmt::format("{}{}_{}", starts_badly ? "_" : "", kept,
                     to_hex(blake2b(name)).substr(0, kHashLetters));
}

Json text_block(std::string_view text) { return Json::object({{"type", "text"}, {"text", text}}); }

Json cache_control(chat::CacheMark mark) {
  Json control = Json::object({{"type", "ephemeral"}});
  if (mark == chat::CacheMark::kOneHour) {
    control.set("ttl", "1h");
  }
  return control;
}

}  // namespace sandgate::providers
