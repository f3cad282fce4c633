// The fuzz targets. Each takes any bytes, and aborts if a promise of its parser is broken.
#pragma once

#include <string_view>

namespace sandgate::fuzz {

void sse(std::string_view bytes);
void anthropic_reply(std::string_view bytes);
void chat_reply(std::string_view bytes);
void gemini_reply(std::string_view bytes);
void responses_reply(std::string_view bytes);

// Each parses a client's request and then encodes it for every provider.
void chat_request(std::string_view bytes);
void messages_request(std::string_view bytes);
void responses_request(std::string_view bytes);
void embeddings(std::string_view bytes);

void forwarded_request(std::string_view bytes);
void forwarded_reply(std::string_view bytes);

void amounts(std::string_view bytes);
void csv(std::string_view bytes);
void http_body(std::string_view bytes);
void http_head(std::string_view bytes);
void manifest(std::string_view bytes);
void proxy(std::string_view bytes);

void e2b_request(std::string_view bytes);
void envelopes(std::string_view bytes);
void gzip(std::string_view bytes);
void remote_reply(std::string_view bytes);
void substitution(std::string_view bytes);

}  // namespace sandgate::fuzz
