// What the router and the choice of a key read of a conversation that is not translated.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::forwarding {

// The first text that a user wrote.
std::string opening_of(const NativeRequest& request);
std::string system_text_of(const NativeRequest& request);
// At most the last `count`, the oldest first, without tool results.
std::vector<std::string> last_user_turns(const NativeRequest& request, std::size_t count);
std::vector<std::string> names_of_client_tools(const NativeRequest& request);
bool ends_in_answer(const NativeRequest& request);
bool ends_in_tool_results(const NativeRequest& request);

struct AnswerGist {
  std::string text;
  std::string first_call_id;
};
std::optional<AnswerGist> last_answer_of(const NativeRequest& request);

}  // namespace sandgate::forwarding
