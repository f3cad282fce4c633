// The Responses API, which all servers that offer it speak alike.
#pragma once

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// The ProviderState::origin of {provider, encrypted_content or phase}, whichever server made it.
// It is stored, so it never changes.
constexpr std::string_view kResponsesOrigin = "openai";

// The API refuses a lower output cap.
constexpr std::int64_t kLeastResponsesCap = 16;

// No server can read another's encrypted reasoning.
bool has_responses_state_of(const router::Model& model, const chat::Part& part);

// OpenAI fails a request for a summary from an organisation that it has not verified, so it is
// asked for one only if the client insists.
bool wants_summary(const chat::Request& request, const router::Model& model);

Result<WireRequest> encode_responses(const chat::Request& request, const router::Model& model);
std::unique_ptr<ReplyReader> make_responses_reader(std::string provider);

}  // namespace sandgate::providers
