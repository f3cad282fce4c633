#include "router/constraints.h"

#include <fmt/core.h>

#include <algorithm>

namespace sandgate::router {
namespace {

std::optional<Constraint> missing_capability(const Query& query, const Capabilities& has) {
  if (query.needs.vision && !has.vision) {
    return Constraint::kVision;
  }
  if (query.needs.pdf && !has.pdf) {
    return Constraint::kPdf;
  }
  if ((query.needs.tools || query.agent_loop) && !has.tools) {
    return Constraint::kTools;
  }
  if (query.needs.structured_output && !has.structured_output) {
    return Constraint::kStructuredOutput;
  }
  return std::nullopt;
}

// The most input that the model takes while leaving room for the output.
std::int64_t room_for_input(const Model& model, const Needs& needs) {
  const std::int64_t output = std::min(needs.output_tokens, model.max_output_tokens);
  return std::min(model.max_input_tokens, model.context_tokens - output);
}

Failure unsupported(std::string_view need) {
  return fail(Code::kInvalid,
              fmt::format("This request needs {}, and none of the models that this key can use "
                          "here and that fit it otherwise has that.",
                          need),
              kUnsupportedCapability);
}

}  // namespace

std::string_view describe(Constraint failed) {
  constexpr std::array<std::string_view, 11> kPhrases = {"is not configured",
                                                         "is not allowed for this key",
                                                         "is of an excluded vendor",
                                                         "takes no images",
                                                         "takes no PDFs",
                                                         "cannot call tools",
                                                         "has no structured output",
                                                         "refuses an option",
                                                         "has too small a context",
                                                         "is down",
                                                         "is over budget"};
  return kPhrases.at(static_cast<std::size_t>(failed));
}

Constraints::Constraints(const Query& query, const Roster& roster)
    : query_(query), configured_(roster.providers().size()) {}

std::optional<Constraint> Constraints::check(const Candidate& candidate) {
  const std::optional<Constraint> failed = first_failed(candidate);
  furthest_ = std::max(furthest_, failed.value_or(furthest_));
  return failed;
}

bool Constraints::is_configured(const Candidate& candidate) {
  std::optional<bool>& known = configured_[candidate.provider];
  if (!known) {
    known = !query_.provider_configured || query_.provider_configured(candidate.model->provider);
  }
  return *known;
}

std::optional<Constraint> Constraints::first_failed(const Candidate& candidate) {
  const Model& model = *candidate.model;
  if (!is_configured(candidate)) {
    return Constraint::kConfigured;
  }
  if (query_.model_allowed && !query_.model_allowed(model)) {
    return Constraint::kAllowed;
  }
  if (query_.experience != nullptr && query_.experience->preferences.excludes(model)) {
    return Constraint::kNotExcluded;
  }
  if (const auto missing = missing_capability(query_, model.capabilities)) {
    return missing;
  }
  if (Status taken = query_.check_options ? query_.check_options(model) : Status(); !taken) {
    option_refusal_ = std::move(taken.error());
    return Constraint::kOptions;
  }
  const std::int64_t room = room_for_input(model, query_.needs);
  if (query_.needs.input_tokens > room) {
    largest_context_ = std::max(largest_context_, room);
    return Constraint::kContext;
  }
  if (query_.model_healthy && !query_.model_healthy(model)) {
    return Constraint::kHealthy;
  }
  if (query_.affordable && !query_.affordable(model)) {
    return Constraint::kAffordable;
  }
  return std::nullopt;
}

Failure Constraints::nothing_fits() const {
  switch (furthest_) {
    case Constraint::kConfigured:
      break;
    case Constraint::kAllowed:
      return fail(Code::kForbidden,
                  "This key's allowed models include none that auto can choose on this server.",
                  "model_not_allowed");
    case Constraint::kNotExcluded:
      return fail(Code::kForbidden,
                  "This account excludes the vendor of every model that auto can choose here.",
                  "vendors_excluded");
    case Constraint::kVision:
      return unsupported("vision (image input)");
    case Constraint::kPdf:
      return unsupported("PDF input");
    case Constraint::kTools:
      return unsupported("tools");
    case Constraint::kStructuredOutput:
      return unsupported("structured output");
    case Constraint::kOptions: {
      Error error = option_refusal_;
      error.message += " No other model that this key can use here takes the request either.";
      return Failure(std::move(error));
    }
    case Constraint::kContext:
      return fail(Code::kInvalid,
                  fmt::format("The prompt has about {} tokens, and the largest context that is "
                              "available has room for {} beside the output.",
                              query_.needs.input_tokens, largest_context_),
                  kContextLengthExceeded);
    case Constraint::kHealthy:
      return fail(Code::kUnavailable,
                  "Every model that could take this request is down, or its provider has refused "
                  "this gateway's key. Try again shortly; the operator can see the cause in "
                  "/admin/providers.",
                  "providers_unhealthy");
    case Constraint::kAffordable:
      return fail(Code::kNoCredit,
                  "The balance, the spending limits or max_cost do not cover this request on any "
                  "model that fits it.",
                  "insufficient_credit");
  }
  return fail(Code::kUnavailable,
              "No provider is configured that auto can choose from. Set a key, such as "
              "OPENAI_API_KEY or OPENROUTER_API_KEY.",
              "no_provider");
}

}  // namespace sandgate::router
