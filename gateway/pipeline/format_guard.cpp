#include "gateway/pipeline/format_guard.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/waiting.h"
#include "router/router.h"

namespace sandgate::pipeline {
namespace {

using Kind = chat::OutputFormat::Kind;

// An adapter names this as dropped when its provider will not enforce the schema.
constexpr std::string_view kStrictParameter = "response_format.strict";

// Claude has no mode for JSON without a schema.
bool has_json_mode(const router::Model& model, const chat::Request& request) {
  return model.capabilities.structured_output && model.family != "claude" &&
         !(model.quirks.no_schema_with_tools && !request.tools.empty());
}

bool may_fall_back(const chat::Request& request) {
  return !request.fallbacks.empty() || router::parse_mode(request.model).has_value();
}

// A turn that calls a tool, refuses or was cut off says so itself, and owes no JSON.
bool owes_json(const chat::Choice& choice) {
  const auto is_refusal = [](const chat::Part& part) {
    return part.as<chat::Refusal>() != nullptr;
  };
  return choice.finish.reason == chat::FinishReason::kStop &&
         std::none_of(choice.message.parts.begin(), choice.message.parts.end(), is_refusal);
}

}  // namespace

Status FormatGuard::prepare(const std::vector<std::string>& dropped_parameters) {
  const chat::OutputFormat& format = request_.format;
  const bool is_strict = format.kind == Kind::kJsonSchema && format.strict == true;
  if (!is_strict && format.kind != Kind::kJsonObject) {
    return {};
  }
  const bool is_only_asked = is_strict
                                 ? std::ranges::count(dropped_parameters, kStrictParameter) > 0
                                 : !has_json_mode(model_, request_);
  // An enforced schema is checked too: providers pass over keywords that they do not support.
  Result<JsonSchema> schema = off_loop_if(is_strict, [&] {
    return JsonSchema::compile(is_strict ? format.schema : Json::object({{"type", "object"}}));
  });
  if (!schema && is_only_asked) {
    return fail(
        Code::kInvalid,
        fmt::format("{} does not enforce this strict schema, and the gateway cannot check it: {}",
                    model_.id, schema.error().message),
        std::string(providers::kUnsupportedFeature));
  }
  if (schema) {
    schema_ = std::move(*schema);
    choices_.resize(request_.choices);
    withholds_ = !request_.stream || (is_only_asked && may_fall_back(request_));
  }
  return {};
}

void FormatGuard::on_begin(Started started) {
  if (schema_) {
    std::erase(started.dropped_parameters, kStrictParameter);
  }
  if (withholds_) {
    withheld_start_ = std::move(started);
  } else {
    listener_.on_begin(std::move(started));
  }
}

void FormatGuard::on_delta(chat::Delta delta) {
  if (delta.choice >= 0 && delta.choice < std::ssize(choices_)) {
    choices_[delta.choice].add(delta);
  }
  if (withholds_) {
    withheld_deltas_.push_back(std::move(delta));
  } else {
    listener_.on_delta(std::move(delta));
  }
}

Status FormatGuard::finish() {
  // A schema's patterns can take long.
  const auto check = [this](const std::string& text) {
    return off_loop([&] { return schema_->check(text); });
  };
  for (const chat::Choice& choice : choices_) {
    if (!schema_ || !owes_json(choice)) {
      continue;
    }
    // The answer goes on from a prefill, so the JSON begins there.
    const bool has_prefill =
        !request_.messages.empty() && request_.messages.back().role == chat::Role::kAssistant;
    const std::string text = chat::text_of(choice.message);
    Status checked = check(text);
    if (!checked && has_prefill) {
      checked = check(chat::text_of(request_.messages.back()) + text);
    }
    if (!checked) {
      return fail(Code::kUpstream,
                  fmt::format("The answer of {} {}.", model_.id, checked.error().message),
                  "invalid_model_output");
    }
  }
  if (withheld_start_) {
    listener_.on_begin(std::move(*withheld_start_));
  }
  for (chat::Delta& delta : withheld_deltas_) {
    listener_.on_delta(std::move(delta));
  }
  return {};
}

}  // namespace sandgate::pipeline
