// The tools that OpenAI runs in the Responses API: their definitions, and the items of their use.
#pragma once

#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {

class AnswerWriter;

// Adds them to the body's tools, with their bound and with what the reply is to include.
void write_hosted_tools(const chat::HostedTools& tools, Parameters& parameters, Json& body);

// Writes a finished item to the answer. False for an item of another kind.
bool read_hosted_item(const Json& item, AnswerWriter& answer, TokenUsage& usage);

// From the members that a url_citation has in both of OpenAI's formats.
void read_url_citation(const Json& citation, AnswerWriter& answer);

}  // namespace sandgate::providers
