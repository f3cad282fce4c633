// Anthropic's Messages API.
#pragma once

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// The ProviderState::origin of {signature} or {redacted}. It is stored, so it never changes.
constexpr std::string_view kAnthropicOrigin = "anthropic";

constexpr std::string_view kBindingBeta = "thinking-binding-controls-2026-08-01";
constexpr std::string_view kAnthropicVersionHeader = "anthropic-version: 2023-06-01";
constexpr ToolNameRules kAnthropicToolNames{.max_length = 128};

constexpr HostedSupport kAnthropicHostedTools{.web_search = true,
                                              .web_fetch = true,
                                              .tool_search = true,
                                              .allowed_domains = true,
                                              .blocked_domains = true,
                                              .can_be_forced = true};

Result<WireRequest> encode_anthropic(const chat::Request& request, const router::Model& model);
std::unique_ptr<ReplyReader> make_anthropic_reader();

}  // namespace sandgate::providers
