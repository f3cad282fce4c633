#include "router/catalogue.h"

#include <set>

#include "router/catalogue_rows.h"
#include "tests/support/catch.h"

namespace sandgate::router {
namespace {

using test::error_of;
using test::must;

IsConfigured only(std::set<std::string, std::less<>> providers) {
  return [providers = std::move(providers)](std::string_view name) {
    return providers.contains(name);
  };
}

const Catalogue& builtin() {
  static const Catalogue catalogue(builtin_listing());
  return catalogue;
}

std::string resolved(std::string_view name, const IsConfigured& is_configured) {
  return must(builtin().resolve(name, is_configured))->id;
}

Listing listing_of(std::string_view models, std::string_view date = "2027-01-01") {
  return to_listing(must(parse_rows(R"({"version": 1, "models": )" + std::string(models) + "}")),
                    *parse_time(date));
}

TEST_CASE("every built-in row is served, with a price and limits") {
  const Listing listing = builtin_listing();
  CHECK(listing.refused.empty());
  CHECK(listing.models.size() > 200);
  for (const Model& model : listing.models) {
    INFO(model.id);
    const PriceCard& price = model.price;
    const bool has_unit_price = price.units.audio_minute > 0 || price.units.million_characters > 0;
    CHECK((price.rates.input > 0 || has_unit_price) == (model.kind != ModelKind::kModeration));
    CHECK((model.kind != ModelKind::kChat ||
           (price.rates.output > 0 && model.max_output_tokens > 0)));
    CHECK((!model.capabilities.web_search || price.units.web_search > 0));
    CHECK((!model.capabilities.image_generation || price.units.image_tool_output > 0 ||
           price.media.output_image > 0));
    CHECK(model.max_input_tokens <= model.context_tokens);
    CHECK((model.equivalents.empty() || builtin().find(model.equivalents.back())));
  }
}

TEST_CASE("prices are exact, and an unlisted cache price is the input price") {
  CHECK(builtin().find("anthropic/claude-haiku-4-5")->price.rates ==
        Rates{1'000'000'000, 100'000'000, 1'250'000'000, 2'000'000'000, 5'000'000'000});
  const PriceCard deepseek = builtin().find("deepseek/deepseek-v4-pro")->price;
  CHECK(deepseek.rates ==
        Rates{1'320'000'000, 44'000'000, 1'320'000'000, 1'320'000'000, 3'960'000'000});
  CHECK(deepseek.off_peak->multiplier_ppm == 500'000);
  CHECK(deepseek.off_peak->peak_windows == std::vector<PeakWindow>{{60, 240}, {360, 600}});
  const PriceTier tier = builtin().find("gemini/gemini-3.1-pro-preview")->price.tiers.at(0);
  CHECK(tier.above_input_tokens == 200'000);
  CHECK(tier.rates.output == 18'000'000'000);
}

TEST_CASE("a name is an id, a bare id or an alias") {
  const IsConfigured all = only({"openai", "anthropic", "gemini", "deepseek", "openrouter"});
  CHECK(resolved("openai/gpt-4o", all) == "openai/gpt-4o");
  CHECK(resolved("gpt-4o", all) == "openai/gpt-4o");
  CHECK(resolved("deepseek/deepseek-chat", all) == "deepseek/deepseek-chat");
  CHECK(resolved("openrouter/openai/gpt-4o", all) == "openrouter/openai/gpt-4o");
  CHECK(resolved("moonshotai/kimi-k3", all) == "openrouter/moonshotai/kimi-k3");
  CHECK(resolved("kimi-k3", all) == "openrouter/moonshotai/kimi-k3");
  CHECK(resolved("anthropic/claude-sonnet-4.6", only({"anthropic"})) ==
        "anthropic/claude-sonnet-4-6");
  for (const std::string family : {"claude", "gpt", "gemini", "deepseek"}) {
    const ModelPtr direct = must(builtin().resolve(family, all));
    const ModelPtr indirect = must(builtin().resolve(family, only({"openrouter"})));
    CHECK(direct->family == family);
    CHECK(indirect->family == family);
    CHECK(indirect->id == direct->equivalents.back());
  }
}

TEST_CASE("with only OpenRouter, native names reach their equivalents") {
  const IsConfigured openrouter = only({"openrouter"});
  CHECK(resolved("claude-haiku-4-5-20251001", openrouter) ==
        "openrouter/anthropic/claude-haiku-4.5");
  CHECK(resolved("gemini/gemini-2.5-flash", openrouter) == "openrouter/google/gemini-2.5-flash");
  CHECK(resolved("text-embedding-3-small", openrouter) ==
        "openrouter/openai/text-embedding-3-small");
  // OpenRouter's own price holds where it is known, and DeepSeek's night rate never does.
  CHECK(builtin().find("openrouter/deepseek/deepseek-chat")->price.rates.input == 257'400'000);
  CHECK_FALSE(builtin().find("openrouter/deepseek/deepseek-v4-pro")->price.off_peak);
}

TEST_CASE("a name that cannot be served says why") {
  const Error unknown = error_of(builtin().resolve("gtp-4o-mini", only({"openai"})));
  CHECK(unknown.code == Code::kNotFound);
  CHECK(unknown.reason == "model_not_found");
  CHECK(unknown.message.contains("nearest names are: gpt-4o-mini"));
  CHECK(error_of(builtin().resolve(std::string(100'000, 'x'), only({}))).message.size() < 400);

  const Error keyless = error_of(builtin().resolve("claude", only({"openai"})));
  CHECK(keyless.reason == "model_not_configured");
  CHECK(keyless.message.contains("no key for anthropic"));
}

TEST_CASE("a bare id is ambiguous only among configured providers") {
  const Catalogue catalogue(
      listing_of(R"({"a/m": {"input": 1, "output": 1}, "b/m": {"input": 0, "output": 0}})"));
  CHECK(must(catalogue.resolve("m", only({"b"})))->id == "b/m");
  CHECK(error_of(catalogue.resolve("m", only({"a", "b"}))).message.contains("a/m, b/m"));
}

TEST_CASE("a row with a missing or negative price is refused") {
  for (const std::string price :
       {R"("input": 1)", R"("output": 1)", R"("input": -1, "output": 1)",
        R"("input": "1", "output": 1)", R"("input": 1, "output": 1e30)",
        R"("input": 1, "output": 1, "cache_read": -0.1)",
        R"("input": 1, "output": 1, "tiers": [{"above": 9, "input": 2}])"}) {
    INFO(price);
    const Catalogue catalogue(listing_of(R"({"a/m": {)" + price + "}}"));
    CHECK(catalogue.models().empty());
    CHECK(error_of(catalogue.resolve("m", only({"a"}))).reason == "model_not_priced");
  }
  const Catalogue by_hand(
      Listing{.models = {Model{.id = "a/m", .price = {.rates = {.output = -1}}}}});
  CHECK(by_hand.find("a/m") == nullptr);
}

TEST_CASE("a scheduled price begins on its day") {
  constexpr std::string_view kRow =
      R"({"a/m": {"input": 1, "output": 2, "scheduled": {"2027-01-01": {"input": 3}}}})";
  CHECK(listing_of(kRow, "2026-12-31").models.at(0).price.rates.input == kNanoPerCredit);
  CHECK(listing_of(kRow, "2027-01-01").models.at(0).price.rates.input == 3 * kNanoPerCredit);
}

TEST_CASE("a request keeps its model through a reload") {
  Catalogue catalogue(listing_of(R"({"a/m": {"input": 1, "output": 1}})"));
  const ModelPtr held = catalogue.find("a/m");
  const std::uint64_t generation = catalogue.generation();
  catalogue.replace({});
  CHECK(catalogue.find("a/m") == nullptr);
  CHECK(catalogue.generation() > generation);
  CHECK(held->price.rates.input == kNanoPerCredit);
}

}  // namespace
}  // namespace sandgate::router
