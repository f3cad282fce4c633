// Public results of models on tests, from config/evidence.json, and what they say of each task.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "router/task.h"

namespace sandgate::router {

struct PublicTest {
  std::string name;
  std::string category;
  double questions = 0;
  std::vector<Task> tasks;  // Those that it says something of.
};

struct TestResult {
  double score = 0;  // From 0 to 1.
  double cost = 0;   // Dollars for a question, at the prices of its day.
  double output_tokens = 0;
};

// One model at one effort.
struct PublicRun {
  std::string name;
  std::string model;   // The catalogue's id. Empty if it has none.
  std::string effort;  // Empty for the model's default.
  double output_price = 0;
  std::vector<TestResult> results;  // In the order of the tests.
};

struct EvidenceSource {
  std::string name;
  std::string date;
  std::vector<PublicTest> tests;
  std::vector<PublicRun> runs;
};

struct Evidence {
  std::vector<EvidenceSource> sources;              // For one model, the earlier source counts.
  std::map<std::string, std::string> predecessors;  // Where the ids do not tell them.
};

const Evidence& builtin_evidence();

struct Rating {
  double failure = 0;    // The share of hard questions that it gets wrong.
  double verbosity = 1;  // Its output tokens, as a multiple of the median model's.
};
using Ratings = std::array<Rating, kTaskCount>;

// One for each run of the source, in their order.
std::vector<Ratings> rate_runs(const EvidenceSource& source);

}  // namespace sandgate::router
