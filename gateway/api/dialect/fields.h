// What the request parsers share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/json_fields.h"
#include "gateway/api/dialect/requests.h"

namespace sandgate::api {

using Names = std::initializer_list<std::string_view>;

constexpr std::int64_t kMaxTokenCount = 1'000'000'000;

bool is_one_of(std::string_view name, Names names);
// Refuses a field with the reason "unsupported_parameter".
Failure unsupported(const JsonFields& object, std::string_view key, std::string_view problem);
// Refuses a content part, an item or a tool for its `type`.
Failure unsupported_type(const JsonFields& object, std::string_view expected);

// A string that must be there and must not be empty.
Result<std::string> read_name(const JsonFields& object, std::string_view key);
// One of `values`, or empty when it is absent.
Result<std::string> read_enum(const JsonFields& object, std::string_view key, Names values);
Result<std::string> read_required_enum(const JsonFields& object, std::string_view key,
                                       Names values);
Result<bool> read_flag(const JsonFields& object, std::string_view key, bool fallback = false);
Result<JsonFields> read_required_object(const JsonFields& object, std::string_view key);
Result<std::vector<JsonFields>> read_nonempty_list(const JsonFields& object, std::string_view key);
// For a field that may also be a string, when it is not.
Result<std::vector<JsonFields>> as_parts(const JsonFields& object, std::string_view key);

// The `type` of a part, an item or a tool. Empty unless it is a string.
const std::string& type_of(const JsonFields& object);

// dropped.cpp: the names of what has no effect.

// The list ends up in a header, so its length and each name's are capped.
void note_dropped(std::string_view name, std::vector<std::string>& dropped);
// For a body without depth: names each member that is not `known`.
void note_unknown(const JsonFields& object, Names known, std::vector<std::string>& dropped);
// Names every member of the body, at any depth, that its parser did not read. So nothing vanishes
// unnamed, whatever clients add. Of the same member in a list's entries, only the first is named.
void note_unread(const Json& body, JsonReads reads, std::vector<std::string>& dropped);

// options.cpp: the settings of a request.

// Reads what all chat dialects have, and refuses the options that cannot be translated, but for
// those that the dialect reads as its `own`.
Status read_shared_options(const JsonFields& body, Names own, std::string_view workspace,
                           ParsedChat& parsed);
Result<std::string> read_model(const JsonFields& body);
Result<std::optional<NanoCredits>> read_max_cost(const JsonFields& body);
Result<std::vector<std::string>> read_fallbacks(const JsonFields& body);
// The tuning that Chat Completions and Responses have in common.
Status read_openai_sampling(const JsonFields& body, chat::Tuning& tuning);
Result<std::string> read_effort(const JsonFields& object, std::string_view key);
Result<std::vector<std::string>> read_stop(const JsonFields& body, std::string_view key);
// Anthropic's `thinking`, which DeepSeek's clients also send to Chat Completions.
Status read_thinking(const JsonFields& body, ParsedChat& parsed);
// OpenAI's `reasoning`, with the members that OpenRouter adds.
Status read_reasoning(const JsonFields& body, ParsedChat& parsed);
// `details` holds the schema: Chat Completions nests it in `format`, and Responses does not.
Result<chat::OutputFormat> read_output_format(const JsonFields& format, const JsonFields& details);

// content.cpp: parts of messages.

using PartReader = Result<chat::Part> (*)(const JsonFields& part, chat::Role role);

// "developer" counts as "system".
chat::Role role_named(std::string_view name);
// A string, or a list of the parts that `read_part` knows.
Result<std::vector<chat::Part>> read_content(const JsonFields& object, std::string_view key,
                                             chat::Role role, PartReader read_part);
Result<chat::Part> read_text_part(const JsonFields& part);
Result<chat::Part> read_refusal_part(const JsonFields& part);
// Joins what was read from `part` with the cache mark that it has. A text file becomes text.
Result<chat::Part> media_part(const JsonFields& part, Result<chat::Media> media);
Result<chat::CacheMark> read_cache_mark(const JsonFields& object);
Result<std::string> read_image_detail(const JsonFields& image);
// From a data URL or an http(s) URL.
Result<chat::Media> read_media_url(const JsonFields& object, std::string_view key,
                                   chat::Media::Kind kind);
Result<chat::Media> read_media_base64(const JsonFields& object, std::string_view key,
                                      chat::Media::Kind kind, std::string mime);
// OpenAI's {filename, file_data or file_url}.
Result<chat::Media> read_openai_file(const JsonFields& file);
// Takes the `encrypted_content` of an item or a message. One that Sandgate did not make is dropped.
Status read_sealed_turn(const JsonFields& holder, ParsedChat& parsed);
// Adds to the last message if that is the assistant's.
void append_to_assistant(std::vector<chat::Message>& messages, std::vector<chat::Part> parts);

// tool_results.cpp: the results of the client's tools, and their place in the conversation.

// Sorts the parts of a tool's output into a result.
chat::Part make_tool_result(std::string call_id, std::vector<chat::Part> output);
bool ends_with_tool_result(const std::vector<chat::Message>& messages);
// Results that follow each other share one user message.
void append_tool_result(std::vector<chat::Message>& messages, chat::Part result);
// Most providers want a call's one result right after it, and clients put messages in between or
// report on a call again. This moves each result up to its call. One whose call is not among the
// messages goes to the front, where it follows a stored response.
void order_tool_results(std::vector<chat::Message>& messages);

}  // namespace sandgate::api
