// The vendors' client-side tools as functions. The arguments are those that their clients expect.
#include <array>

#include "gateway/api/dialect/tools.h"

namespace sandgate::api {
namespace {

struct BuiltinTool {
  std::string_view type;  // Anthropic's go on with a date.
  std::string_view origin;
  std::string_view name;
  std::string_view description;
  std::string_view parameters;
};

constexpr std::string_view kEditorDescription =
    "Views, creates and edits text files. `view` shows a file with line numbers, or lists a "
    "folder. `create` writes `file_text` to the file. `str_replace` replaces `old_str`, which must "
    "occur exactly once, with `new_str`. `insert` adds lines after the line `insert_line`, where 0 "
    "is the start.";

constexpr auto kBuiltinTools = std::to_array<BuiltinTool>({
    {"bash_", "anthropic", "bash",
     "Runs a command in a Bash session that keeps its state between calls. Give `command`, or "
     "`restart` for a new session.",
     R"({"type": "object", "properties": {
         "command": {"type": "string"}, "restart": {"type": "boolean"}}})"},
    {"text_editor_", "anthropic", "str_replace_based_edit_tool", kEditorDescription,
     R"({"type": "object", "required": ["command", "path"], "properties": {
         "command": {"type": "string", "enum": ["view", "create", "str_replace", "insert"]},
         "path": {"type": "string"},
         "view_range": {"type": "array", "items": {"type": "integer"},
                        "description": "The first and last line, from 1. -1 is the end."},
         "file_text": {"type": "string"}, "old_str": {"type": "string"},
         "new_str": {"type": "string"}, "insert_line": {"type": "integer"},
         "insert_text": {"type": "string", "description": "The lines to insert."}}})"},
    {"memory_", "anthropic", "memory",
     "Your notes, as files under /memories, which outlast this conversation. View that folder "
     "before you begin a task, and record your progress there. `create` writes `file_text`, "
     "`str_replace` replaces the one occurrence of `old_str` with `new_str`, and `insert` adds "
     "`insert_text` after the line `insert_line`. `rename` takes `old_path` and `new_path`; all "
     "other commands take `path`.",
     R"({"type": "object", "required": ["command"], "properties": {
         "command": {"type": "string",
                     "enum": ["view", "create", "str_replace", "insert", "delete", "rename"]},
         "path": {"type": "string"}, "view_range": {"type": "array", "items": {"type": "integer"}},
         "file_text": {"type": "string"}, "old_str": {"type": "string"},
         "new_str": {"type": "string"}, "insert_line": {"type": "integer"},
         "insert_text": {"type": "string"}, "old_path": {"type": "string"},
         "new_path": {"type": "string"}}})"},
    {"shell", "openai", "shell",
     "Runs shell commands on the user's machine, and returns the output and exit code of each.",
     R"({"type": "object", "required": ["commands"], "properties": {
         "commands": {"type": "array", "items": {"type": "string"}},
         "timeout_ms": {"type": "integer"},
         "max_output_length": {"type": "integer", "description": "In characters."}}})"},
    {"local_shell", "openai", "local_shell",
     "Runs one program on the user's machine, and returns its output.",
     R"({"type": "object", "required": ["command"], "properties": {
         "command": {"type": "array", "items": {"type": "string"},
                     "description": "The program and its arguments. No shell reads them."},
         "working_directory": {"type": "string"}, "timeout_ms": {"type": "integer"}}})"},
    {"apply_patch", "openai", "apply_patch",
     "Creates, changes or deletes one file. To create it, `diff` holds its lines, each with + in "
     "front. To change it, `diff` holds hunks without file names or line numbers. A hunk opens "
     "with the line @@, which may go on with a nearby line such as a function's head. Then come "
     "unchanged lines with a space in front, removed ones with -, and added ones with +. Give "
     "about three unchanged lines around each change. To delete the file, give no `diff`.",
     R"({"type": "object", "required": ["type", "path"], "properties": {
         "type": {"type": "string", "enum": ["create_file", "update_file", "delete_file"]},
         "path": {"type": "string"}, "diff": {"type": "string"}}})"},
});

// Before this version, the editor took the lines to insert from `new_str`.
constexpr std::string_view kEditorWithInsertText = "text_editor_20250728";
constexpr std::string_view kEditorWithoutUndo = "text_editor_20250429";

void fit_older_editor(std::string_view type, chat::Tool& tool) {
  Json& properties = tool.parameters.slot("properties");
  properties.erase("insert_text");
  tool.description += " The lines to insert go in `new_str`.";
  if (type < kEditorWithoutUndo) {
    tool.name = "str_replace_editor";
    tool.description += " `undo_edit` takes back the file's last edit.";
    properties.slot("command").slot("enum").push("undo_edit");
  }
}

}  // namespace

std::optional<chat::Tool> builtin_tool(std::string_view type) {
  for (const BuiltinTool& builtin : kBuiltinTools) {
    if (builtin.type.ends_with('_') ? !type.starts_with(builtin.type) : type != builtin.type) {
      continue;
    }
    chat::Tool tool{
        .name = std::string(builtin.name),
        .description = std::string(builtin.description),
        .parameters = Json::parse(builtin.parameters).value_or(Json()),
        .native = {.origin = std::string(builtin.origin), .data = Json::object({{"type", type}})}};
    if (type.starts_with("text_editor_") && type < kEditorWithInsertText) {
      fit_older_editor(type, tool);
    }
    return tool;
  }
  return std::nullopt;
}

}  // namespace sandgate::api
