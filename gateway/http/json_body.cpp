#include "gateway/http/json_body.h"

#include <algorithm>

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxValues = 500'000;
// The parsed tree can take twice its size as its arrays grow. A tool's schema is then copied into
// the neutral request, and again into the provider's.
constexpr std::int64_t kCopies = 4;
constexpr std::int64_t kBytesPerValue = kCopies * sizeof(Json);
constexpr std::int64_t kBytesPerKey = kCopies * sizeof(std::string);
// The parser makes room for four members in each object.
constexpr std::int64_t kBytesPerObject = kBytesPerValue + 3 * sizeof(JsonMember);

// The size of the text, if the string does not end.
std::size_t closing_quote(std::string_view text, std::size_t opening_quote) {
  std::size_t at = opening_quote;
  while ((at = text.find('"', at + 1)) != std::string_view::npos) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) {
      return at;
    }
  }
  return text.size();
}

// An upper bound, from the punctuation outside strings. Strings' own bytes count with the body.
std::int64_t tree_bytes(std::string_view text) {
  std::int64_t bytes = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') {
      at = closing_quote(text, at);
    } else if (character == ',' || character == '[') {
      bytes += kBytesPerValue;
    } else if (character == ':') {
      bytes += kBytesPerKey;
    } else if (character == '{') {
      bytes += kBytesPerObject;
    }
  }
  return bytes;
}

// OpenAI's dialects carry a tool call's arguments as JSON inside a string, which is parsed later.
std::int64_t tool_argument_bytes(const Json& value) {
  std::int64_t bytes = 0;
  for (const Json& item : value.items()) {
    bytes += tool_argument_bytes(item);
  }
  for (const auto& [key, member] : value.members()) {
    const bool is_json_text = key == "arguments" && member.is_string();
    bytes += is_json_text ? tree_bytes(member.as_string()) : tool_argument_bytes(member);
  }
  return bytes;
}

}  // namespace

Result<Json> build_within_budget(std::string_view text, MemoryShare& memory,
                                 const std::function<Result<Json>()>& build) {
  // The parser stops at kMaxValues, with an error that names that limit.
  constexpr std::int64_t kLargestTree =
      kMaxValues * (kBytesPerObject + kBytesPerKey + kBytesPerValue);
  TRY_OK(memory.grow(std::min(tree_bytes(text), kLargestTree)));
  TRY(Json body, build());
  TRY_OK(memory.grow(tool_argument_bytes(body)));
  return body;
}

Result<Json> parse_within_budget(std::string_view text, MemoryShare& memory) {
  return build_within_budget(text, memory, [text] { return Json::parse(text, kMaxValues); });
}

Result<Json> parse_body(std::string_view body, MemoryShare& memory) {
  Result<Json> json = body.empty() ? Json::object() : parse_within_budget(body, memory);
  if (!json && json.error().code == Code::kInvalid) {
    json.error().message = "The request body is " + json.error().message;
  }
  return json;
}

}  // namespace sandgate::http
