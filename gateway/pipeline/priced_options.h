// The options of a request that change what a call can cost: the tools that its provider runs, and
// the service tier.
#pragma once

#include <cstdint>

#include "credits/tariff.h"
#include "gateway/chat/request.h"
#include "router/catalogue.h"

namespace sandgate::pipeline {

// Of each tool in one call, whatever the client allows.
constexpr std::int64_t kMostToolUses = 100;

// Each tool with all its limits set and at most `most_uses`.
chat::HostedTools bounded_tools(chat::HostedTools tools, std::int64_t most_uses);
// Adds to a call's bounds the fees of the tools that the model has, and their results' tokens.
void add_tool_bounds(const chat::HostedTools& tools, const router::Model& model,
                     credits::CallBounds& bounds);
// For a call whose usage never came: adds the uses that were seen, and what their results weigh.
void add_unreported_uses(const TokenUsage& seen, const credits::CallBounds& bounds,
                         TokenUsage& usage);

// The standard one, if the model has no price for the one that is asked for.
ServiceTier tier_for(const chat::Request& request, const router::Model& model);
// Fails for an option that would reach the provider and has no price.
Status check_priced(const chat::Request& request, const router::Model& model);
// The model's card, with the image tool at the rates of the image model that the request names.
Result<PriceCard> price_card_for(const router::Catalogue& catalogue, const chat::Request& request,
                                 const router::Model& model);

}  // namespace sandgate::pipeline
