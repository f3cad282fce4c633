#include "gateway/api/responses/client_calls.h"

#include <algorithm>
#include <array>

#include "common/text.h"
#include "gateway/api/dialect/tools.h"
#include "gateway/api/responses/tools.h"

namespace sandgate::api {
namespace {

using Form = ClientTool::Form;

struct CallForm {
  Form form;
  std::string_view call_type;
  std::string_view output_type;
  std::string_view id_prefix;
  std::string_view arguments_key;
  std::string_view tool_type;  // Of a tool that has no name.
};

// In the order of ClientTool::Form.
constexpr auto kCallForms = std::to_array<CallForm>({
    {Form::kFunction, "function_call", "function_call_output", "fc", "arguments", ""},
    {Form::kCustom, "custom_tool_call", "custom_tool_call_output", "ctc", "input", ""},
    {Form::kShell, "shell_call", "shell_call_output", "sh", "action", "shell"},
    {Form::kLocalShell, "local_shell_call", "local_shell_call_output", "lsh", "action",
     "local_shell"},
    {Form::kApplyPatch, "apply_patch_call", "apply_patch_call_output", "apc", "operation",
     "apply_patch"},
    {Form::kToolSearch, "tool_search_call", "tool_search_output", "tsc", "arguments",
     "tool_search"},
});

const CallForm* find_form(std::string_view CallForm::* member, std::string_view type) {
  const auto* const found = std::ranges::find(kCallForms, type, member);
  return type.empty() || found == kCallForms.end() ? nullptr : found;
}

bool is_list_of_texts(const Json& list) {
  return !list.items().empty() && std::ranges::all_of(list.items(), &Json::is_string);
}

Json whole_number_or_null(const Json& value) { return value.is_int() ? value : Json(); }

// Each of these three gives null for arguments that do not fit.
Json shell_action(const Json& arguments) {
  if (!is_list_of_texts(arguments["commands"])) {
    return {};
  }
  return Json::object(
      {{"commands", arguments["commands"]},
       {"timeout_ms", whole_number_or_null(arguments["timeout_ms"])},
       {"max_output_length", whole_number_or_null(arguments["max_output_length"])}});
}

Json local_shell_action(const Json& arguments) {
  if (!is_list_of_texts(arguments["command"])) {
    return {};
  }
  Json action =
      Json::object({{"type", "exec"},
                    {"command", arguments["command"]},
                    {"env", arguments["env"].members().empty() ? Json::object() : arguments["env"]},
                    {"timeout_ms", whole_number_or_null(arguments["timeout_ms"])}});
  for (const char* key : {"working_directory", "user"}) {
    if (arguments[key].is_string()) {
      action.set(key, arguments[key]);
    }
  }
  return action;
}

Json patch_operation(const Json& arguments) {
  const std::string& type = arguments["type"].as_string();
  const bool has_diff =
      is_one_of(type, {"create_file", "update_file"}) && arguments["diff"].is_string();
  if (arguments["path"].as_string().empty() || (!has_diff && type != "delete_file")) {
    return {};
  }
  Json operation = Json::object({{"type", type}, {"path", arguments["path"]}});
  if (has_diff) {
    operation.set("diff", arguments["diff"]);
  }
  return operation;
}

Json arguments_in(Form form, const std::string& text) {
  if (form == Form::kFunction || form == Form::kCustom) {
    return form == Form::kCustom ? custom_input(text) : text;
  }
  Json arguments = Json::parse(text).value_or(Json());
  if (form == Form::kShell) {
    return shell_action(arguments);
  }
  if (form == Form::kLocalShell) {
    return local_shell_action(arguments);
  }
  if (form == Form::kApplyPatch) {
    return patch_operation(arguments);
  }
  return arguments.is_object() ? std::move(arguments) : Json();
}

// Without what the item added, so that the model sees, and the pipeline recognises, its own call.
Result<std::string> read_builtin_arguments(const JsonFields& item, const CallForm& form) {
  TRY(const JsonFields given, read_required_object(item, form.arguments_key));
  Json arguments = given.take_all();
  if (form.form == Form::kShell || form.form == Form::kLocalShell) {
    std::erase_if(arguments.edit_members(), [](const JsonMember& member) {
      return member.value.is_null() || member.value == Json::object() || member.key == "type";
    });
  }
  return arguments.dump();
}

}  // namespace

std::optional<Form> builtin_form(std::string_view tool_type) {
  const CallForm* form = find_form(&CallForm::tool_type, tool_type);
  return form == nullptr ? std::nullopt : std::optional(form->form);
}

bool is_client_call(std::string_view item_type) {
  return find_form(&CallForm::call_type, item_type) != nullptr;
}

bool is_client_output(std::string_view item_type) {
  return find_form(&CallForm::output_type, item_type) != nullptr;
}

Result<chat::ToolCall> read_client_call(const JsonFields& item) {
  const CallForm& form = *find_form(&CallForm::call_type, type_of(item));
  chat::ToolCall call;
  TRY(call.id, read_name(item, "call_id"));
  if (!form.tool_type.empty()) {
    item.skip({"environment", "execution"});  // They say that the client ran it.
    call.name = form.tool_type;
    TRY(call.arguments, read_builtin_arguments(item, form));
    return call;
  }
  item.skip({"parsed_arguments"});  // The SDK's copy.
  TRY(call.name, read_function_name(item));
  TRY(std::string text, item.required_text(form.arguments_key));
  call.arguments = form.form == Form::kCustom ? custom_arguments(std::move(text)) : std::move(text);
  return call;
}

Result<chat::ToolResult> read_builtin_output(const JsonFields& item) {
  const Form form = find_form(&CallForm::output_type, type_of(item))->form;
  chat::ToolResult result;
  // The SDK's type for the output of a local shell has the call's id in `id`.
  const bool lacks_call_id = form == Form::kLocalShell && !item.json().has("call_id");
  TRY(result.call_id, read_name(item, lacks_call_id ? "id" : "call_id"));
  if (form == Form::kShell) {
    item.skip({"max_output_length"});  // The call has it.
    TRY_OK(item.objects("output"));
    result.text = item.take("output").dump();
  } else if (form == Form::kToolSearch) {
    item.skip({"execution"});
    const std::string found = join(function_names(item.json()["tools"]), ", ");
    result.text = found.empty() ? "No tool was found." : "These tools are available: " + found;
  } else {
    result.is_error = item.take("status").as_string() == "failed";
    TRY(result.text, item.text("output", result.is_error ? "It failed." : "Done."));
  }
  return result;
}

CallItem call_item(const chat::ToolCall& call, const ClientTool& tool) {
  Json arguments = arguments_in(tool.form, call.arguments);
  if (arguments.is_null()) {
    return call_item(call, {.name = tool.name});
  }
  const CallForm& form = kCallForms.at(static_cast<std::size_t>(tool.form));
  Json item = Json::object({{"type", form.call_type}, {"call_id", call.id}});
  if (form.tool_type.empty()) {
    item.set("name", tool.name);
  }
  if (!tool.space.empty()) {
    item.set("namespace", tool.space);
  }
  if (tool.form == Form::kToolSearch) {
    item.set("execution", "client");
  } else if (tool.form == Form::kShell) {
    item.set("environment", Json::object({{"type", "local"}}));
  }
  item.set(form.arguments_key, std::move(arguments));
  return {.id_prefix = form.id_prefix, .item = std::move(item)};
}

}  // namespace sandgate::api
