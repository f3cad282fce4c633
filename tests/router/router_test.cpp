#include "router/router.h"

#include <algorithm>
#include <random>
#include <set>

#include "router/catalogue.h"
#include "router/routing_table.h"
#include "tests/support/catch.h"

namespace sandgate::router {
namespace {

using test::error_of;
using test::must;

constexpr std::string_view kCode = "Write a Python function that merges two sorted lists.";
constexpr std::string_view kMaths = "A train covers 180 km in 2 hours. How far does it get in 5?";
constexpr std::string_view kFact = "What is the capital of Kenya?";
constexpr std::string_view kGreeting = "Hello, good morning!";

const Catalogue& catalogue() {
  static const Catalogue builtin(builtin_listing());
  return builtin;
}

// These tests are about the table. evidence_test.cpp has the other way to choose.
RoutingTable deciding_table() {
  RoutingTable table = builtin_routing_table();
  table.use_evidence = false;
  return table;
}

const Router& router() {
  static const Router builtin(catalogue(), deciding_table());
  return builtin;
}

// The built-in table, with every task on one tier whatever its difficulty.
RoutingTable table_at(Tier tier) {
  RoutingTable table = deciding_table();
  for (TaskRule& rule : table.tasks) {
    rule.standard_above = tier >= Tier::kStandard ? 0 : 1;
    rule.strong_above = tier >= Tier::kStrong ? 0 : 1;
  }
  return table;
}

auto only(std::set<std::string> providers) {
  return [named = std::move(providers)](const std::string& name) { return named.contains(name); };
}

Query asking(std::string_view text) {
  return {.user_turns = {text},
          .provider_configured = only({"anthropic", "openai", "gemini", "deepseek"})};
}

std::string chosen(const Query& query, const Router& by = router()) {
  return must(by.choose(query)).model->id;
}

Model local_model(const std::string& name, NanoCredits output_price) {
  return {.id = "local/" + name,
          .provider = "local",
          .context_tokens = 8000,
          .max_input_tokens = 8000,
          .max_output_tokens = 2000,
          .price = {.rates = {.output = output_price}}};
}

TEST_CASE("every model of the built-in table is served, and none is deprecated") {
  const RoutingTable table = builtin_routing_table();
  for (const auto& [name, family] : table.families) {
    for (const auto& tier : family) {
      for (const std::string& id : tier) {
        INFO(id);
        const ModelPtr model = catalogue().find(id);
        CHECK((model && model->family == name && !model->deprecated));
      }
    }
  }
  CHECK(router().baseline_model()->id == table.families.at("claude").back().front());
}

TEST_CASE("difficulty picks the tier, and the modes shift it") {
  Query query = asking(kCode);
  const double difficulty = must(router().choose(query)).difficulty;
  RoutingTable table = table_at(Tier::kStandard);
  TaskRule& rule = table.tasks.at(static_cast<std::size_t>(Task::kCode));
  rule.strong_above = difficulty - 0.01;
  CHECK(chosen(query, Router(catalogue(), table)) == "openai/gpt-6.2-sol");
  rule.strong_above = difficulty + 0.01;
  const Router standard(catalogue(), table);
  CHECK(chosen(query, standard) == "openai/gpt-6.1-terra");
  query.mode = Mode::kCheap;
  CHECK(chosen(query, standard) == "openai/gpt-5.6-luna");
  query.mode = Mode::kBest;
  CHECK(chosen(query, standard) == "openai/gpt-6.2-astra");
}

TEST_CASE("when unsure, not even auto-cheap takes the light tier") {
  RoutingTable table = table_at(Tier::kLight);
  Query query = asking("blue seven under");
  query.mode = Mode::kCheap;
  query.provider_configured = only({"openai"});
  const Decision unsure = must(Router(catalogue(), table).choose(query));
  table.unsure_below = unsure.confidence + 0.01;
  CHECK(chosen(query, Router(catalogue(), table)) == "openai/gpt-6.1-terra");
  table.unsure_below = unsure.confidence - 0.01;
  CHECK(chosen(query, Router(catalogue(), table)) == "openai/gpt-5.6-luna");

  query.user_turns.clear();
  CHECK(chosen(query) == "openai/gpt-6.1-terra");
}

TEST_CASE("images, PDFs and very long prompts go to Gemini") {
  for (const Needs& needs :
       {Needs{.vision = true}, Needs{.pdf = true}, Needs{.input_tokens = 200'001}}) {
    Query query = asking(kCode);
    query.needs = needs;
    CHECK(chosen(query).starts_with("gemini/"));
  }
  Query query = asking(kCode);
  query.needs.input_tokens = 200'000;
  CHECK(chosen(query).starts_with("openai/"));
}

TEST_CASE("a provider that is down is passed over, for the same model if OpenRouter has it") {
  const Router standard(catalogue(), table_at(Tier::kStandard));
  Query query = asking(kCode);
  query.model_healthy = [](const Model& model) { return model.provider != "openai"; };
  const Decision decision = must(standard.choose(query));
  CHECK(decision.model->provider == "anthropic");
  CHECK(decision.reason.contains("openai/gpt-6.1-terra is down"));
  query.provider_configured = {};
  CHECK(chosen(query, standard) == "openrouter/openai/gpt-6.1-terra");
}

TEST_CASE("fallbacks are spread over the providers") {
  const Decision decision = must(router().choose(asking(kCode)));
  std::set<std::string> providers = {decision.model->provider};
  for (const ModelPtr& model : decision.fallbacks) {
    providers.insert(model->provider);
  }
  CHECK(decision.fallbacks.size() == 3);
  CHECK(providers.size() == 4);
}

TEST_CASE("the error names the constraint that failed") {
  const Catalogue small(Listing{.models = {local_model("tiny", 0)}});
  const Router local(small, builtin_routing_table());
  const auto no = [](const auto&) { return false; };
  const std::tuple<Query, Code, std::string_view> cases[] = {
      {{.provider_configured = no}, Code::kUnavailable, "No provider is configured"},
      {{.model_allowed = no}, Code::kForbidden, "allowed models"},
      {{.needs = {.vision = true}}, Code::kInvalid, "vision"},
      {{.needs = {.pdf = true}}, Code::kInvalid, "PDF"},
      {{.needs = {.tools = true}}, Code::kInvalid, "tools"},
      {{.agent_loop = true}, Code::kInvalid, "tools"},
      {{.needs = {.structured_output = true}}, Code::kInvalid, "structured output"},
      {{.needs = {.input_tokens = 7001, .output_tokens = 1000}}, Code::kInvalid, "room for 7000"},
      {{.model_healthy = no}, Code::kUnavailable, "down"},
      {{.affordable = no}, Code::kNoCredit, "balance"},
      {{.needs = {.vision = true}, .affordable = no}, Code::kInvalid, "vision"},
  };
  for (const auto& [query, code, words] : cases) {
    const Error error = error_of(local.choose(query));
    INFO(error.message);
    CHECK(error.code == code);
    CHECK(error.message.contains(words));
  }
  CHECK(chosen({.needs = {.input_tokens = 7000, .output_tokens = 1000}}, local) == "local/tiny");
}

TEST_CASE("under random constraints, a model is found exactly when one fits") {
  const std::vector<ModelPtr> models = catalogue().models();
  const Router chooser(catalogue(), GENERATE(deciding_table(), builtin_routing_table()));
  std::mt19937 random(6);
  int refusals = 0;
  constexpr int kRounds = 300;
  for (int round = 0; round < kRounds; ++round) {
    const auto one_in = [&](unsigned count) { return random() % count == 0; };
    std::set<std::string> up;
    for (const char* name : {"anthropic", "openai", "gemini", "deepseek", "openrouter"}) {
      up.insert(one_in(2) ? name : "");
    }
    const auto budget = static_cast<NanoCredits>(random() % 20) * kNanoPerCredit;
    const std::size_t sieve = 1 + (random() % 9);
    const Query query{
        .mode = static_cast<Mode>(random() % 3),
        .user_turns = {one_in(2) ? kCode : kGreeting},
        .needs = {one_in(3), one_in(3), one_in(3), one_in(3), one_in(3) ? 900'000 : 5000},
        .previous_model = "openai/gpt-6.2-sol",
        .in_tool_loop = one_in(4),
        .warm_tokens = one_in(2) ? 4000 : 0,
        .model_healthy = [&](const Model& model) { return up.contains(model.provider); },
        .model_allowed = [&](const Model& model) { return model.id.size() % sieve == 0; },
        .affordable = [&](const Model& model) { return model.price.rates.output <= budget; }};
    const auto fits = [&](const ModelPtr& model) {
      const Capabilities& can = model->capabilities;
      const Needs& needs = query.needs;
      return model->kind == ModelKind::kChat && !model->deprecated &&
             up.contains(model->provider) && query.model_allowed(*model) &&
             query.affordable(*model) && can.vision >= needs.vision && can.pdf >= needs.pdf &&
             can.tools >= needs.tools && can.structured_output >= needs.structured_output &&
             model->max_input_tokens >= needs.input_tokens;
    };
    INFO("round " << round);
    const Result<Decision> decision = chooser.choose(query);
    REQUIRE(decision.has_value() == std::any_of(models.begin(), models.end(), fits));
    if (!decision) {
      ++refusals;
      continue;
    }
    std::set<ModelPtr> offered(decision->fallbacks.begin(), decision->fallbacks.end());
    offered.insert(decision->model);
    REQUIRE(offered.size() == decision->fallbacks.size() + 1);
    REQUIRE(std::all_of(offered.begin(), offered.end(), fits));
  }
  CHECK((refusals > kRounds / 10 && refusals < kRounds * 9 / 10));
}

TEST_CASE("models outside the table are ranked by price, and follow a reload") {
  Catalogue local(Listing{.models = {local_model("small", 0)}});
  RoutingTable table = builtin_routing_table();
  const Router open(local, table);
  CHECK(chosen({.user_turns = {kMaths}}, open) == "local/small");
  CHECK(open.baseline_model() == nullptr);

  local.replace({.models = {local_model("small", 0), local_model("large", 5 * kNanoPerCredit)}});
  CHECK(chosen({.user_turns = {kMaths}}, open) == "local/large");
  CHECK(chosen({.user_turns = {kGreeting}}, open) == "local/small");
  CHECK(open.stronger_than(*local.find("local/small"), {}).value().model->id == "local/large");

  table.use_other_models = false;
  CHECK_FALSE(Router(local, table).choose({.user_turns = {kMaths}}).has_value());
}

TEST_CASE("a follow-up keeps the task of the turns before, and a new request does not") {
  const Decision first = must(router().choose(asking(kCode)));
  Query query = asking(kCode);
  for (const std::string_view turn :
       {"yes, go on", "now in Rust", " ", "sí, sigue", "and now in Haskell", "继续"}) {
    query.user_turns.push_back(turn);
    const Decision next = must(router().choose(query));
    INFO(turn);
    CHECK(next.task == Task::kCode);
    CHECK(next.model == first.model);
    CHECK(next.reason.contains("earlier turn"));
  }
  query.user_turns.push_back(kFact);
  CHECK(must(router().choose(query)).task == Task::kKnowledge);
  query.user_turns.emplace_back("tell me more");
  CHECK(must(router().choose(query)).task == Task::kKnowledge);
  query.user_turns.emplace_back("Now write a poem about that city.");
  CHECK(must(router().choose(query)).task == Task::kWriting);
}

TEST_CASE("a long system prompt does not drown the question, but stands in for a missing one") {
  std::string system;
  while (system.size() < 50'000) {
    system += "You are a novelist. Write vivid stories and poems, and stay in character.\n";
  }
  Query query = asking(kMaths);
  query.system = system;
  CHECK(must(router().choose(query)).task == Task::kReasoning);
  query.user_turns.clear();
  CHECK(must(router().choose(query)).task == Task::kWriting);
}

TEST_CASE("with files at hand, the agent loop leans to data analysis") {
  Query query = asking("Which city has the highest sales?");
  query.agent_loop = true;
  const Decision without = must(router().choose(query));
  query.workspace_has_files = true;
  const Decision with = must(router().choose(query));
  CHECK(with.task == Task::kDataAnalysis);
  CHECK((without.task != with.task || without.confidence < with.confidence));
}

TEST_CASE("a tool loop stays on its model for as long as that fits") {
  Query query = asking(kMaths);
  query.previous_model = "deepseek/deepseek-flash";
  CHECK(chosen(query).starts_with("anthropic/"));
  query.in_tool_loop = true;
  CHECK(chosen(query) == "deepseek/deepseek-flash");
  query.model_healthy = [](const Model& model) { return model.provider == "anthropic"; };
  CHECK(chosen(query).starts_with("anthropic/"));
  CHECK(
      must(router().choose(query)).reason.contains("left deepseek/deepseek-flash, which is down"));
}

TEST_CASE("a warm cache counts against switching") {
  const Router standard(catalogue(), table_at(Tier::kStandard));
  Query query = asking(kCode);
  query.previous_model = "anthropic/claude-sonnet-5-5";
  query.needs.input_tokens = 50'000;
  CHECK(chosen(query, standard) == "openai/gpt-6.1-terra");
  query.warm_tokens = 49'000;
  CHECK(chosen(query, standard) == "anthropic/claude-sonnet-5-5");

  SECTION("unless switching is cheaper all the same") {
    query.warm_tokens = 5000;
    CHECK(chosen(query, standard) == "openai/gpt-6.1-terra");
  }
  SECTION("unless the task needs a stronger model") {
    query.previous_model = "anthropic/claude-haiku-5-5";
    CHECK(chosen(query, standard) == "openai/gpt-6.1-terra");
  }
}

TEST_CASE("failing code climbs its family's tiers, within the constraints") {
  Query query = asking(kCode);
  std::vector<std::string> climb;
  ModelPtr model = catalogue().find("anthropic/claude-haiku-5-5");
  while (const auto stronger = router().stronger_than(*model, query)) {
    model = stronger->model;
    climb.push_back(model->upstream_id);
    REQUIRE(climb.size() < kTierCount);
  }
  CHECK(climb ==
        std::vector<std::string>{"claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5-2"});

  const ModelPtr pro = catalogue().find("deepseek/deepseek-v4-pro");
  CHECK(router().stronger_than(*pro, query).value().model->id == "openai/gpt-6.2-sol");
  query.affordable = [](const Model& other) { return other.provider == "deepseek"; };
  CHECK_FALSE(router().stronger_than(*pro, query).has_value());
}

}  // namespace
}  // namespace sandgate::router
