// How the vendors' clients ask for the sandbox, and name its container and files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/json_fields.h"
#include "gateway/chat/request.h"

namespace sandgate::api {

// An image or a document that has a `file_id`.
Result<chat::Media> read_file_id(const JsonFields& holder, chat::Media::Kind kind);

Status read_code_interpreter(const JsonFields& tool, chat::Request& request);
// Whether it is OpenAI's shell, and not one that the client runs.
// A tool of the type "mcp", which turns the agent loop on.
Status read_tool_server(const JsonFields& tool, chat::Request& request);
bool is_hosted_shell(const Json& tool);
Status read_hosted_shell(const JsonFields& tool, chat::Request& request);
// For a type that begins with "code_execution_".
void use_code_execution(std::string_view type, chat::Request& request);
// A reply gives the workspace as the container's id, so a client may send it back as that.
Status read_container_id(const JsonFields& holder, std::string_view key, chat::Request& request);
// The text that stands for Anthropic's container_upload block in its message.
Result<chat::Part> read_container_upload(const JsonFields& block);
// Lists the files of those blocks.
Status list_container_uploads(const JsonFields& message, chat::SandboxOptions& options);

// OpenAI's `file_ids`, `memory_limit` and `network_policy`.
Status read_container_options(const JsonFields& container, chat::SandboxOptions& options);
// The largest of OpenAI's sizes, such as "4g", that fits.
std::string_view memory_limit_name(std::optional<std::int64_t> bytes);

}  // namespace sandgate::api
