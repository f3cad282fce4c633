// The request of POST /v1/responses.
#include "gateway/api/dialect/fields.h"
#include "gateway/api/responses/input.h"
#include "gateway/api/responses/tools.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxMetadataPairs = 16;
constexpr std::size_t kMaxMetadataBytes = 4096;  // Of one key and its value.

Status read_text_options(const JsonFields& body, ParsedResponses& parsed) {
  TRY(const JsonFields text, body.object("text"));
  if (text.json().has("verbosity")) {
    TRY(parsed.request.tuning.verbosity, read_enum(text, "verbosity", {"low", "medium", "high"}));
  }
  if (text.json().has("format")) {
    TRY(const JsonFields format, text.object("format"));
    TRY(parsed.request.format, read_output_format(format, format));
  }
  return {};
}

// An item can change settings from there on.
Status read_configuration_updates(const std::vector<JsonFields>& items, ParsedResponses& parsed) {
  for (const JsonFields& item : items) {
    if (type_of(item) != "configuration_update") {
      continue;
    }
    TRY(const JsonFields reasoning, item.object("reasoning"));
    if (reasoning.json().has("effort")) {
      TRY(parsed.request.reasoning.effort, read_effort(reasoning, "effort"));
    }
    TRY_OK(read_text_options(item, parsed));
  }
  return {};
}

Status read_includes(const JsonFields& body, ParsedResponses& parsed) {
  chat::Tuning& tuning = parsed.request.tuning;
  tuning.logprobs = tuning.top_logprobs.value_or(0) > 0;
  TRY(const std::vector<std::string> includes, body.texts("include"));
  for (const std::string& name : includes) {
    if (name == "message.output_text.logprobs") {
      tuning.logprobs = true;
    } else if (name == "web_search_call.action.sources") {
      parsed.search_sources = true;
    } else if (name == "web_search_call.results") {
      parsed.search_results = true;
    } else if (name == "code_interpreter_call.outputs") {
      parsed.code_outputs = true;
    } else if (name != "reasoning.encrypted_content") {
      note_dropped("include." + name, parsed.dropped);
    }
  }
  TRY(const std::string truncation, read_enum(body, "truncation", {"auto", "disabled"}));
  if (truncation == "auto") {
    note_dropped("truncation", parsed.dropped);
  }
  return {};
}

Status check_metadata(const JsonFields& body) {
  TRY(const JsonFields metadata, body.object("metadata"));
  bool is_valid = metadata.json().size() <= kMaxMetadataPairs;
  for (const JsonMember& pair : metadata.take_all().members()) {
    is_valid = is_valid && pair.value.is_string() &&
               pair.key.size() + pair.value.as_string().size() <= kMaxMetadataBytes;
  }
  if (!is_valid) {
    return invalid_field("metadata", "may hold at most 16 strings, of at most 4096 bytes each");
  }
  return {};
}

}  // namespace

Result<ParsedResponses> parse_responses(const Json& body, std::string_view workspace) {
  ParsedResponses parsed;
  chat::Request& request = parsed.request;
  JsonReads reads;
  TRY(const JsonFields fields, JsonFields::of(body, {}, &reads));
  TRY_OK(read_shared_options(fields, {}, workspace, parsed));
  TRY(parsed.instructions, fields.text("instructions"));
  TRY(parsed.previous_response_id, fields.text("previous_response_id"));
  TRY(request.store, read_flag(fields, "store", true));
  TRY(const std::vector<JsonFields> items, read_responses_input(fields, parsed));
  TRY_OK(read_responses_tools(fields, items, parsed));
  TRY(request.max_output_tokens, fields.integer("max_output_tokens", 1, kMaxTokenCount));
  TRY_OK(read_openai_sampling(fields, request.tuning));
  TRY_OK(read_reasoning(fields, parsed));
  TRY_OK(read_text_options(fields, parsed));
  TRY_OK(read_configuration_updates(items, parsed));
  TRY_OK(read_includes(fields, parsed));
  TRY_OK(check_metadata(fields));
  note_unread(body, std::move(reads), parsed.dropped);
  return parsed;
}

}  // namespace sandgate::api
