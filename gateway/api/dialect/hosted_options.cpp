// The settings of the tools that a provider runs.
#include <algorithm>

#include "gateway/api/dialect/tools.h"

namespace sandgate::api {
namespace {

// Each use is held for, and a client that means "no limit" may write any number.
constexpr std::int64_t kMostHostedUses = 100;

}  // namespace

Status read_max_uses(const JsonFields& holder, std::string_view key, std::int64_t& max_uses) {
  TRY(const std::optional<std::int64_t> asked, holder.integer(key, 1, kMaxTokenCount));
  max_uses = std::min(asked.value_or(max_uses), kMostHostedUses);
  return {};
}

Result<chat::Domains> read_domains(const JsonFields& holder) {
  chat::Domains domains;
  TRY(domains.allowed, holder.texts("allowed_domains"));
  TRY(domains.blocked, holder.texts("blocked_domains"));
  return domains;
}

Result<chat::UserLocation> read_user_location(const JsonFields& location) {
  TRY_OK(read_enum(location, "type", {"approximate"}));
  // Chat Completions has one more level.
  TRY(const JsonFields place,
      location.json().has("approximate") ? location.object("approximate") : location);
  chat::UserLocation read;
  TRY(read.city, place.text("city"));
  TRY(read.region, place.text("region"));
  TRY(read.country, place.text("country"));
  TRY(read.timezone, place.text("timezone"));
  return read;
}

Result<chat::WebSearch> read_openai_search(const JsonFields& settings) {
  chat::WebSearch search;
  TRY(const JsonFields filters, settings.object("filters"));
  TRY(search.domains, read_domains(filters));
  TRY(const JsonFields location, settings.object("user_location"));
  TRY(search.location, read_user_location(location));
  TRY(search.context_size, read_enum(settings, "search_context_size", {"low", "medium", "high"}));
  // Codex also has words for it, of which only "live" reaches beyond OpenAI's index.
  const Json& access = settings.take("external_web_access");
  search.cached_only = access.is_string() ? access.as_string() != "live" : !access.as_bool(true);
  return search;
}

}  // namespace sandgate::api
