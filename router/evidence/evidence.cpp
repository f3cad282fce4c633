#include "router/evidence/evidence.h"

#include <algorithm>

#include "common/embedded.h"
#include "common/json.h"

namespace sandgate {
EmbeddedFiles config_files();
}

namespace sandgate::router {
namespace {

// A task has few tests, so a model's standing on all tests counts as this many more. That predicts
// its score on a test that was left out better than the task's own tests do.
constexpr double kTestsOfOverallStanding = 2;

PublicTest read_test(const Json& json) {
  PublicTest test{.name = json["name"].as_string(),
                  .category = json["category"].as_string(),
                  .questions = json["questions"].as_double()};
  for (const Json& name : json["tasks"].items()) {
    test.tasks.push_back(parse_task(name.as_string()).value());
  }
  return test;
}

PublicRun read_run(const Json& json, std::size_t tests) {
  PublicRun run{.name = json["name"].as_string(),
                .model = json["model"].as_string(),
                .effort = json["effort"].as_string(),
                .output_price = json["output_price"].as_double()};
  CHECK_INVARIANT(json["scores"].size() == tests && json["output_tokens"].size() == tests);
  for (std::size_t test = 0; test < tests; ++test) {
    run.results.push_back({.score = json["scores"].at(test).as_double() / 100,
                           .cost = json["costs"].at(test).as_double(),
                           .output_tokens = json["output_tokens"].at(test).as_double()});
  }
  return run;
}

Evidence read_evidence() {
  const Json json = Json::parse(find_embedded(config_files(), "evidence.json")->content).value();
  Evidence evidence;
  for (const JsonMember& member : json["predecessors"].members()) {
    evidence.predecessors[member.key] = member.value.as_string();
  }
  for (const Json& entry : json["sources"].items()) {
    EvidenceSource& source = evidence.sources.emplace_back();
    source.name = entry["name"].as_string();
    source.date = entry["date"].as_string();
    for (const Json& test : entry["tests"].items()) {
      source.tests.push_back(read_test(test));
    }
    for (const Json& run : entry["runs"].items()) {
      source.runs.push_back(read_run(run, source.tests.size()));
    }
  }
  return evidence;
}

// For each run, the mean of a field over the tests that `counts` accepts.
template <typename Predicate>
std::vector<double> means_of(const EvidenceSource& source, double TestResult::* field,
                             const Predicate& counts) {
  const auto tests = static_cast<double>(std::ranges::count_if(source.tests, counts));
  std::vector<double> means;
  for (const PublicRun& run : source.runs) {
    double& mean = means.emplace_back(0);
    for (std::size_t test = 0; test < source.tests.size(); ++test) {
      mean += counts(source.tests[test]) ? run.results[test].*field / tests : 0;
    }
  }
  return means;
}

double mean_of(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) {
    sum += value;
  }
  return sum / static_cast<double>(values.size());
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

const Evidence& builtin_evidence() {
  static const Evidence evidence = read_evidence();
  return evidence;
}

std::vector<Ratings> rate_runs(const EvidenceSource& source) {
  const auto overall = means_of(source, &TestResult::score, [](const PublicTest&) { return true; });
  const double usual_overall = mean_of(overall);
  std::vector<Ratings> ratings(source.runs.size());
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    const auto is_about_it = [task](const PublicTest& test) {
      return std::ranges::count(test.tasks, static_cast<Task>(task)) > 0;
    };
    const auto tests = static_cast<double>(std::ranges::count_if(source.tests, is_about_it));
    CHECK_INVARIANT(tests > 0);
    const auto scores = means_of(source, &TestResult::score, is_about_it);
    const auto tokens = means_of(source, &TestResult::output_tokens, is_about_it);
    const double usual = mean_of(scores);
    const double usual_tokens = median_of(tokens);
    const double own_share = tests / (tests + kTestsOfOverallStanding);
    for (std::size_t run = 0; run < ratings.size(); ++run) {
      const double lead =
          (own_share * (scores[run] - usual)) + ((1 - own_share) * (overall[run] - usual_overall));
      ratings[run].at(task) = {.failure = 1 - usual - lead,
                               .verbosity = tokens[run] / usual_tokens};
    }
  }
  return ratings;
}

}  // namespace sandgate::router
