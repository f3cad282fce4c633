#include <algorithm>
#include <set>

#include "router/catalogue.h"
#include "router/evidence/priors.h"
#include "router/router.h"
#include "tests/support/catch.h"
#include "tests/support/routing_simulation.h"

namespace sandgate::router {
namespace {

using test::must;

constexpr std::string_view kTable = "Load orders.csv and plot the mean price per category.";

const Catalogue& all_models() {
  static const Catalogue builtin(builtin_listing());
  return builtin;
}

const Router& by_evidence() {
  static const Router builtin(all_models(), builtin_routing_table());
  return builtin;
}

Query about(std::string_view text) {
  return {.user_turns = {text},
          .provider_configured = [](const std::string& name) { return name != "openrouter"; }};
}

Terms terms_for(const Query& query) { return must(by_evidence().choose(query)).terms.front(); }

void judge(Experience& experience, const Terms& terms, int count, bool is_bad) {
  Tally& tally = experience.tallies.at(index_of(Task::kDataAnalysis))[terms.counted_as];
  for (int rating = 0; rating < count; ++rating) {
    tally.add({.weight = 1, .bad = is_bad ? 1.0 : 0.0, .expected = terms.expected_failure});
  }
}

TEST_CASE("every measured model is in the catalogue") {
  for (const PublicRun& run : builtin_evidence().sources.front().runs) {
    INFO(run.name);
    CHECK((run.model.empty() || all_models().find(run.model) != nullptr));
  }
}

TEST_CASE("a model without results takes those of the newest older one of its line") {
  const Priors priors(builtin_evidence());
  const auto source = [&](const char* id) {
    return priors.of(id).value_or(Prior()).measured_model;
  };
  CHECK(priors.of("anthropic/claude-opus-5").value().basis == Basis::kMeasured);
  CHECK(priors.of("anthropic/claude-opus-9").value().basis == Basis::kInherited);
  CHECK(source("anthropic/claude-opus-9") == "anthropic/claude-opus-5");
  CHECK(source("deepseek/deepseek-flash") == "openrouter/deepseek/deepseek-v4-flash");
  CHECK(source("anthropic/claude-haiku-5-5").empty());
  CHECK(source("gemini/gemini-3.1-flash-lite").empty());
  CHECK(source("openai/gpt-5.4-2026-03-05").empty());
}

TEST_CASE("no model is weighed under a second name, or with the results of a newer one") {
  std::set<std::string> ids;
  for (const Prospect& prospect : by_evidence().prospects(Task::kSimple, 0.5, {})) {
    ids.insert(prospect.model);
  }
  CHECK(ids.contains("openai/gpt-5.6-sol"));
  for (const char* other :
       {"openai/gpt-5.6", "openrouter/openai/gpt-5.6-sol", "openrouter/x-ai/grok-4.20"}) {
    CHECK_FALSE(ids.contains(other));
  }
}

TEST_CASE("from auto-cheap to auto-best, both quality and cost rise") {
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    std::vector<Prospect> chosen;
    for (const Mode mode : {Mode::kCheap, Mode::kAuto, Mode::kBest}) {
      chosen.push_back(
          by_evidence().prospects(static_cast<Task>(task), 0.7, {.mode = mode}).front());
    }
    INFO(kTaskNames.at(task));
    CHECK(std::ranges::is_sorted(chosen, {}, &Prospect::quality));
    CHECK(std::ranges::is_sorted(chosen, {}, &Prospect::cost));
    CHECK(chosen.front().cost < chosen.back().cost);
  }
}

TEST_CASE("effort rises with difficulty, unless the client set it or left no room to think") {
  const Query sol{
      .model_allowed = [](const Model& model) { return model.id == "openai/gpt-6.2-sol"; }};
  const auto effort = [](double difficulty, const Query& query) {
    return by_evidence().prospects(Task::kCode, difficulty, query).front().effort;
  };
  CHECK(effort(0.1, sol) == "low");
  CHECK(effort(0.95, sol) == "xhigh");
  Query capped = sol;
  capped.needs.output_tokens = 500;
  CHECK(effort(0.95, capped) == "low");
  Query fixed = sol;
  fixed.may_set_effort = false;
  CHECK(effort(0.95, fixed).empty());
}

TEST_CASE("a warm cache keeps a conversation on a model that is nearly as good, at its effort") {
  Query query = about(kTable);
  query.needs.input_tokens = 100'000;
  query.model_allowed = [](const Model& model) { return model.id.contains("claude-sonnet-5-"); };
  query.previous_model = "anthropic/claude-sonnet-5-5";
  query.previous_effort = "xhigh";
  CHECK(terms_for(query).model == "anthropic/claude-sonnet-5-6");
  query.warm_tokens = 99'000;
  CHECK(terms_for(query).model == "anthropic/claude-sonnet-5-5");
  CHECK(terms_for(query).effort == "xhigh");
}

TEST_CASE("one bad rating moves nothing, several do, and they fade") {
  Experience experience;
  Query query = about(kTable);
  query.experience = &experience;
  const Terms first = terms_for(query);
  judge(experience, first, 1, true);
  CHECK(terms_for(query).model == first.model);
  judge(experience, first, 9, true);
  CHECK(terms_for(query).model != first.model);
  query.now = 5 * Tally::kHalfLife;
  CHECK(terms_for(query).model == first.model);
}

TEST_CASE("a team that rates only what is bad does not drift to the dearest models") {
  Experience experience;
  Query query = about(kTable);
  query.experience = &experience;
  std::set<std::string> tried;
  for (int rating = 0; rating < 300; ++rating) {
    const Terms terms = terms_for(query);
    tried.insert(terms.model);
    judge(experience, terms, 1, true);
  }
  CHECK(tried.size() > 1);
  CHECK_FALSE(tried.contains("anthropic/claude-fable-5-2"));
}

TEST_CASE("taking a judgement back leaves what there would have been without it") {
  const Judgement bad{.weight = 1, .bad = 1, .expected = 0.1};
  Tally tally;
  const double mark = tally.add(bad);
  tally.fade_to(3 * kDay);
  for (int later = 0; later < 80; ++later) {
    tally.add({.weight = 1, .expected = 0.1});
  }
  CHECK(tally.judged == Approx(Tally::kMostJudged));
  CHECK(tally.bad > 0.1);
  tally.take_back(bad, mark);
  CHECK(tally.bad == Approx(0).margin(1e-9));
}

TEST_CASE("slow answers count against a model, and long ones do not") {
  CHECK(lateness_of(5 * kMinute, 10'000) == 0);
  Experience experience;
  Query query = about(kTable);
  query.experience = &experience;
  const Terms first = terms_for(query);
  for (int answer = 0; answer < 20; ++answer) {
    experience.tallies.at(index_of(Task::kDataAnalysis))[first.counted_as].add_answer(
        false, lateness_of(2 * kMinute, 100));
  }
  CHECK(terms_for(query).model != first.model);
}

TEST_CASE("exploring is rare, bounded in cost, and can be switched off") {
  Experience experience;
  Query query = about(kTable);
  query.experience = &experience;
  const Terms usual = terms_for(query);
  const auto explored = [&](const Router& router) {
    std::vector<std::string> models;
    for (int lot = 0; lot < 200; ++lot) {
      query.lot = (lot + 0.5) / 200;
      if (std::string id = must(router.choose(query)).model->id; id != usual.model) {
        models.push_back(std::move(id));
      }
    }
    return models;
  };
  CHECK(explored(by_evidence()).empty());
  judge(experience, usual, 6, false);
  const std::vector<std::string> models = explored(by_evidence());
  CHECK(models.size() == 10);
  const auto prospects = by_evidence().prospects(
      Task::kDataAnalysis, must(by_evidence().choose(query)).difficulty, query);
  for (const std::string& id : models) {
    CHECK(std::ranges::find(prospects, id, &Prospect::model)->cost <= 2 * prospects.front().cost);
  }
  RoutingTable table = builtin_routing_table();
  table.explore = 0;
  CHECK(explored(Router(all_models(), table)).empty());
  experience.preferences.explores = false;
  CHECK(explored(by_evidence()).empty());
}

TEST_CASE("traffic leaves a poor model within 100 rated requests, and returns when it recovers") {
  for (unsigned seed = 0; seed < 5; ++seed) {
    INFO("seed " << seed);
    test::RoutingSimulation team(by_evidence(), seed);
    CHECK(team.until_traffic_leaves() <= 100);
    CHECK(team.until_traffic_returns() < test::RoutingSimulation::kGiveUpAfter);
  }
}

TEST_CASE("an excluded vendor is not reached through a reseller either") {
  const Experience experience{.preferences = {.excluded_vendors = {"google", "openai"}}};
  const std::vector<Prospect> left = by_evidence().prospects(
      Task::kWriting, 0.5,
      {.experience = &experience,
       .provider_configured = [](const std::string& name) { return name == "openrouter"; }});
  CHECK(left.size() > 10);
  for (const Prospect& prospect : left) {
    CHECK_FALSE((prospect.model.contains("gemini") || prospect.model.contains("gpt")));
  }
}

TEST_CASE("the notes that a coding agent puts around a message are not read") {
  const std::string poem = "Write a poem about the sea, in the voice of an old sailor.";
  std::string note = "<system-reminder>\n";
  while (note.size() < 5000) {
    note += "def total(rows):\n    return sum(row.price for row in rows)\n";
  }
  note += "</system-reminder>";
  const std::string wrapped = note + note + "\n" + poem + "\n" + note;
  const Decision plain = must(by_evidence().choose(about(poem)));
  CHECK(must(by_evidence().choose(about(wrapped))).reason == plain.reason);
  Query later = about(poem);
  later.user_turns.emplace_back(note);
  CHECK(must(by_evidence().choose(later)).task == Task::kWriting);
}

TEST_CASE("failing code moves to a model that fails less, until there is none") {
  Query query = about(kTable);
  query.mode = Mode::kCheap;
  const ModelPtr first = must(by_evidence().choose(query)).model;
  const Decision stronger = by_evidence().stronger_than(*first, query).value();
  CHECK(stronger.model->price.rates.output > first->price.rates.output);
  CHECK_FALSE(by_evidence().stronger_than(*stronger.model, query).has_value());
}

}  // namespace
}  // namespace sandgate::router
