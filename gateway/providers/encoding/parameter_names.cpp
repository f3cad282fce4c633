#include "gateway/providers/encoding/parameter_names.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "gateway/providers/encoding/json_schema.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {
namespace {

constexpr ToolNameRules kParameterRules{.max_length = 64};

template <typename Names>
void rename_members(Json& object, const Names& names) {
  if (!object.is_object()) {
    return;
  }
  for (JsonMember& member : object.edit_members()) {
    if (const auto found = names.find(member.key); found != names.end()) {
      member.key = found->second;
    }
  }
}

// Arguments that are broken stay as they are.
template <typename Names>
void rename_arguments(std::string& arguments, const Names& names) {
  if (Result<Json> parsed = Json::parse(arguments)) {
    rename_members(*parsed, names);
    arguments = parsed->dump();
  }
}

}  // namespace

bool is_plain_parameter(std::string_view name) {
  const auto is_taken = [](char letter) { return is_name_letter(letter) || letter == '.'; };
  return name.size() <= kParameterRules.max_length && std::ranges::all_of(name, is_taken);
}

class ParameterNames::Restorer final : public Decoder {
 public:
  Restorer(std::unique_ptr<Decoder> decoder, ParameterNames names)
      : decoder_(std::move(decoder)), names_(std::move(names)) {}

  Decoded<void> feed(std::string_view bytes, std::vector<chat::Delta>& deltas) override {
    Decoded<void> fed = decoder_->feed(bytes, decoded_);
    pass_on(deltas);
    return fed;
  }

  Decoded<void> finish(std::vector<chat::Delta>& deltas) override {
    Decoded<void> finished = decoder_->finish(decoded_);
    pass_on(deltas);
    return finished;
  }

  [[nodiscard]] Metering metering() const override { return decoder_->metering(); }

 private:
  // Claude gives one choice, and ends each call before anything else follows.
  void pass_on(std::vector<chat::Delta>& deltas) {
    for (chat::Delta& delta : std::exchange(decoded_, {})) {
      if (const auto* piece = delta.as<chat::ToolCallDelta>(); piece != nullptr && held_) {
        held_->arguments += piece->arguments;
        continue;
      }
      if (held_) {
        rename_arguments(held_->arguments, original_names_);
        deltas.push_back({std::move(*held_)});
        held_.reset();
      }
      if (const auto* start = delta.as<chat::ToolCallStart>()) {
        hold_if_renamed(*start);
      }
      deltas.push_back(std::move(delta));
    }
  }

  void hold_if_renamed(const chat::ToolCallStart& start) {
    const auto tool = names_.by_tool_.find(start.name);
    if (tool == names_.by_tool_.end()) {
      return;
    }
    held_ = chat::ToolCallDelta{.index = start.index};
    original_names_.clear();
    for (const auto& [original, sent] : tool->second) {
      original_names_[sent] = original;
    }
  }

  std::unique_ptr<Decoder> decoder_;
  ParameterNames names_;
  std::vector<chat::Delta> decoded_;
  std::optional<chat::ToolCallDelta> held_;
  Names original_names_;
};

ParameterNames::ParameterNames(const chat::Request& request, const router::Model& model) {
  if (model.family != "claude") {
    return;
  }
  for (const chat::Tool& tool : request.tools) {
    const Json flattened =
        has_composed_root(tool.parameters) ? with_plain_root(tool.parameters) : Json();
    const Json& schema = flattened.is_null() ? tool.parameters : flattened;
    for (const JsonMember& property : schema["properties"].members()) {
      if (!is_plain_parameter(property.key)) {
        by_tool_[tool.name][property.key] = wire_tool_name(kParameterRules, property.key);
      }
    }
  }
}

void ParameterNames::rename_in(chat::Request& request) const {
  for (chat::Tool& tool : request.tools) {
    const auto names = by_tool_.find(tool.name);
    if (names == by_tool_.end()) {
      continue;
    }
    tool.parameters = with_plain_root(std::move(tool.parameters));
    rename_members(tool.parameters.slot("properties"), names->second);
    for (Json& name : tool.parameters.slot("required").edit_items()) {
      if (const auto found = names->second.find(name.as_string()); found != names->second.end()) {
        name = found->second;
      }
    }
    for (Json& example : tool.input_examples.edit_items()) {
      rename_members(example, names->second);
    }
  }
  for (chat::Message& message : request.messages) {
    for (chat::Part& part : message.parts) {
      auto* call = std::get_if<chat::ToolCall>(&part.content);
      if (const auto names = call != nullptr ? by_tool_.find(call->name) : by_tool_.end();
          names != by_tool_.end()) {
        rename_arguments(call->arguments, names->second);
      }
    }
  }
}

std::unique_ptr<Decoder> ParameterNames::restore_after(std::unique_ptr<Decoder> decoder) && {
  if (empty()) {
    return decoder;
  }
  return std::make_unique<Restorer>(std::move(decoder), std::move(*this));
}

}  // namespace sandgate::providers
