// Writes requests for Anthropic's Messages API.
#include <algorithm>

#include "common/text.h"
#include "gateway/providers/anthropic/blocks.h"
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/anthropic/server_tools.h"
#include "gateway/providers/anthropic/strict_schemas.h"
#include "gateway/providers/encoding/hosted_history.h"
#include "gateway/providers/encoding/json_schema.h"
#include "gateway/providers/encoding/request_encoder.h"

namespace sandgate::providers {
namespace {

using chat::CacheMark;
using chat::Part;
using Order = Thinking::Order;

constexpr std::size_t kMaxStrictTools = 20;
constexpr double kMaxTemperature = 1;
constexpr std::string_view kFastBeta = "fast-mode-2026-02-01";

bool is_own_thinking(const Part* part) {
  return part->as<chat::Reasoning>() != nullptr && part->state.origin == kAnthropicOrigin;
}

class AnthropicEncoder : RequestEncoder {
 public:
  AnthropicEncoder(const chat::Request& request, const router::Model& model)
      : RequestEncoder(request, model,
                       {.tool_names = kAnthropicToolNames,
                        .alternates = true,
                        .keeps_late_system = model.quirks.inline_system,
                        .has_plain_ids = true,
                        .takes_documents = true,
                        .hosted_origin = kAnthropicOrigin}) {}

  Result<WireRequest> encode() && {
    if (history_.ends_in_prefill() && model_.quirks.no_prefill) {
      return unsupported_prefill(model_);
    }
    body_ =
        Json::object({{"model", model_.upstream_id}, {"max_tokens", output_cap(request_, model_)}});
    if (request_.stream) {
      body_.set("stream", true);
    }
    write_thinking();
    if (std::string effort = take_answer_effort(request_, model_, parameters_); !effort.empty()) {
      body_.slot("output_config").set("effort", std::move(effort));
    }
    write_sampling();
    write_system();
    write_format();
    write_tools();
    TRY_OK(write_messages());
    drop_names_and_image_details();
    limit_cache_marks(body_);
    if (request_.service_tier == "fast") {
      parameters_.send("service_tier", body_, "speed");
      betas_.emplace_back(kFastBeta);
    }
    std::vector<std::string> headers{std::string(kAnthropicVersionHeader)};
    if (!betas_.empty()) {
      headers.push_back("anthropic-beta: " + join(betas_, ","));
    }
    return finish("/v1/messages", std::move(headers));
  }

 private:
  // Whether the tool loop under way was begun without Claude's thinking, as by another model.
  [[nodiscard]] bool is_in_loop_without_thinking() const {
    const std::vector<Turn>& turns = history_.turns();
    const Turn* first_step = nullptr;
    for (std::size_t position = turns.size(); position-- > 0;) {
      if (turns[position].role == chat::Role::kAssistant) {
        first_step = &turns[position];
      } else if (turns[position].role == chat::Role::kUser && !turns[position].answers_calls) {
        break;
      }
    }
    return first_step != nullptr &&
           std::none_of(first_step->parts.begin(), first_step->parts.end(), is_own_thinking);
  }

  [[nodiscard]] bool can_think_on_budget() const {
    return model_.quirks.max_thinking_budget > 0 && !forces_tool(request_) &&
           !history_.ends_in_prefill() &&
           thinking_budget(request_, model_) < output_cap(request_, model_) &&
           !is_in_loop_without_thinking();
  }

  void write_thinking() {
    const bool wants_budget = !model_.quirks.adaptive_thinking || request_.reasoning.budget_tokens;
    const bool uses_budget = thinking_.order == Order::kOn && wants_budget && can_think_on_budget();
    if (thinking_.is_on && !uses_budget && !model_.quirks.adaptive_thinking) {
      cancel_thinking(thinking_, parameters_);
    }
    if (!thinking_.is_on) {
      if (model_.quirks.thinks_by_default) {
        const bool has_own_word = model_.quirks.has("thinking_off_between_tools");
        body_.slot("thinking").set("type", has_own_word ? "between_tools" : "disabled");
      }
      return;
    }
    Json thinking = Json::object({{"type", uses_budget ? "enabled" : "adaptive"}});
    if (uses_budget) {
      thinking.set("budget_tokens", thinking_budget(request_, model_));
    }
    // Unless told otherwise, show it: some models put their remarks between calls there.
    const bool is_untold =
        thinking_.order == Order::kNone || !request_.reasoning.routed_effort.empty();
    thinking.set("display", thinking_.is_shown || is_untold ? "summarized" : "omitted");
    if (model_.quirks.binds_thinking) {
      // A client may edit its system prompt or tools between turns; that must not be fatal.
      thinking.set("block_binding", Json::object({{"prefix_mismatch_behavior", "drop_block"}}));
      betas_.emplace_back(kBindingBeta);
    }
    body_.set("thinking", std::move(thinking));
    const bool has_effort = !thinking_.effort.empty() && !model_.quirks.efforts.empty();
    if (has_effort && (!uses_budget || !request_.reasoning.effort.empty())) {
      body_.slot("output_config").set("effort", thinking_.effort);
    }
  }

  void write_sampling() {
    Json stops = stop_sequences(request_, request_.stop.size());
    std::erase_if(stops.edit_items(), [](const Json& stop) { return is_blank(stop.as_string()); });
    if (stops.size() > 0) {
      body_.set("stop_sequences", std::move(stops));
    }
    if (model_.quirks.no_sampling || thinking_.is_on) {
      return;
    }
    if (parameters_.has("temperature")) {  // Never together with top_p.
      body_.set("temperature",
                std::min(parameters_.take("temperature").as_double(), kMaxTemperature));
    } else {
      parameters_.send("top_p", body_);
    }
    parameters_.send("top_k", body_);
  }

  void write_system() {
    for (const Part* part : history_.system()) {
      body_.slot("system").push(with_mark(text_block(*spoken_text(*part)), part->cache));
    }
  }

  void write_format() {
    const chat::OutputFormat& format = request_.format;
    if (format.kind == chat::OutputFormat::Kind::kText) {
      return;
    }
    // Citations split the answer into blocks, which a grammar does not allow.
    const bool cites = asks_for_citations(request_) ||
                       (request_.hosted.web_fetch && request_.hosted.web_fetch->citations);
    const bool can_enforce = !cites && format.kind == chat::OutputFormat::Kind::kJsonSchema &&
                             model_.capabilities.structured_output && !history_.ends_in_prefill();
    if (auto schema = can_enforce ? grammar_.admit(format.schema) : std::nullopt) {
      body_.slot("output_config")
          .set("format", Json::object({{"type", "json_schema"}, {"schema", std::move(*schema)}}));
    } else {
      body_.slot("system").push(text_block(json_instruction(format, parameters_)));
    }
  }

  Json tool_json(const chat::Tool& tool) {
    if (tool.native.origin == kAnthropicOrigin) {
      Json entry = tool.native.data;
      for (const std::string_view ours : {"cache_control", "defer_loading", "allowed_callers"}) {
        entry.erase(ours);
      }
      return entry;
    }
    Json entry = Json::object({{"name", wire_tool_name(kAnthropicToolNames, tool.name)}});
    set_if_given(entry, "description", tool.description);
    entry.set("input_schema", with_plain_root(parameters_schema(tool.parameters)));
    if (tool.input_examples.size() > 0) {
      entry.set("input_examples", tool.input_examples);
    }
    if (tool.strict != true) {
      return entry;
    }
    const bool has_room = model_.capabilities.structured_output &&
                          strict_tools_ < kMaxStrictTools && !has_composed_root(tool.parameters);
    if (auto schema = has_room ? grammar_.admit(entry["input_schema"]) : std::nullopt) {
      entry.set("input_schema", std::move(*schema));
      entry.set("strict", true);
      ++strict_tools_;
    } else {
      parameters_.drop("tools.strict");
    }
    return entry;
  }

  void write_tools() {
    using Mode = chat::ToolChoice::Mode;
    for (Json& tool : server_tool_definitions(request_.hosted, parameters_)) {
      body_.slot("tools").push(std::move(tool));
    }
    for (const chat::Tool& tool : request_.tools) {
      Json& entry = body_.slot("tools").push(tool_json(tool));
      if (tool.deferred && request_.hosted.tool_search) {
        entry.set("defer_loading", true);  // Such a tool takes no cache mark.
      } else {
        entry = with_mark(std::move(entry), tool.cache);
      }
    }
    if (!body_.has("tools")) {
      return;
    }
    const Mode mode = request_.tool_choice.mode;
    Json choice = Json::object({{"type", mode == Mode::kNone ? "none" : "auto"}});
    if (mode == Mode::kRequired) {
      choice.set("type", "any");
    } else if (mode == Mode::kNamed) {
      choice.set("type", "tool");
      const chat::ToolChoice& named = request_.tool_choice;
      choice.set("name", named.hosted ? std::string(name_of(*named.hosted))
                                      : wire_tool_name(kAnthropicToolNames, named.name));
    }
    if (!parameters_.take("parallel_tool_calls").is_null() && mode != Mode::kNone) {
      choice.set("disable_parallel_tool_use", true);
    }
    body_.set("tool_choice", std::move(choice));
  }

  [[nodiscard]] Result<Json> content_of(std::size_t position) const {
    const Turn& turn = history_.turns()[position];
    // Without thinking there is no way to say that a block of a changed history may be dropped.
    const bool sends_thinking = thinking_.is_on || !model_.quirks.binds_thinking;
    Json content = Json::array();
    for (const ToolUse& use : history_.answered_by(position)) {
      TRY(Json block, result_block(use, model_));
      content.push(std::move(block));
    }
    auto use = turn.calls.begin();
    for (const Part* part : turn.parts) {
      if (spoken_text(*part) != nullptr) {
        content.push(with_mark(spoken_block(*part), part->cache));
      } else if (is_hosted(*part)) {
        Json block = part->state.data["block"];
        block.erase("cache_control");
        content.push(with_mark(std::move(block), part->cache));
      } else if (const auto* media = part->as<chat::Media>()) {
        TRY(Json block, media_block(*media, model_));
        content.push(with_mark(std::move(block), part->cache));
      } else if (const auto* call = part->as<chat::ToolCall>()) {
        Json block = Json::object({{"type", "tool_use"},
                                   {"id", use->id},
                                   {"name", use->name},
                                   {"input", arguments_object(*call)}});
        content.push(with_mark(std::move(block), part->cache));
        ++use;
      } else if (sends_thinking && is_own_thinking(part)) {
        content.push(thinking_block(*part));
      }
    }
    return content;
  }

  Status write_messages() {
    parameters_.take("citations");
    Json messages = Json::array();
    for (std::size_t position = 0; position < history_.turns().size(); ++position) {
      TRY(Json content, content_of(position));
      messages.push(Json::object(
          {{"role", role_name(history_.turns()[position].role)}, {"content", std::move(content)}}));
    }
    Json& last = messages.edit_items().back().slot("content").edit_items().back();
    if (const std::string& text = last["text"].as_string();
        history_.ends_in_prefill() && !text.empty()) {
      last.set("text", text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
    }
    const bool marks_end =
        request_.cache_whole_prompt != CacheMark::kNone && !last.has("cache_control");
    body_.set("messages", std::move(messages));
    if (marks_end) {
      body_.set("cache_control", cache_control(request_.cache_whole_prompt));
    }
    return {};
  }

  AnthropicGrammar grammar_;
  std::size_t strict_tools_ = 0;
  std::vector<std::string> betas_;
};

}  // namespace

Result<WireRequest> encode_anthropic(const chat::Request& request, const router::Model& model) {
  return AnthropicEncoder(request, model).encode();
}

}  // namespace sandgate::providers
