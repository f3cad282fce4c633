// The router's accuracy and speed against their targets. Usage: bench_router [DATA_FOLDER]
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <numeric>

#include "router/catalogue.h"
#include "router/classifier/classifier.h"
#include "router/router.h"
#include "router/routing_table.h"
#include "tests/bench/livebench.h"
#include "tests/support/routing_simulation.h"

namespace sandgate::router {
namespace {

constexpr std::size_t kMegabyte = std::size_t{1024} * 1024;
constexpr std::size_t kTimedDecisions = 1400;
constexpr unsigned kSimulatedTeams = 200;

std::vector<Json> read_rows(const std::string& path) {
  std::vector<Json> rows;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    rows.push_back(Json::parse(line).value());
  }
  return rows;
}

void print_target(std::string_view name, double value, std::string_view target, bool is_met) {
  fmt::print("{:<52}{:>9.3f}   target {:<9}{}\n", name, value, target, is_met ? "met" : "MISSED");
}

struct Confusion {
  std::array<std::array<double, kTaskCount>, kTaskCount> counts{};  // By label, then by choice.

  [[nodiscard]] const auto& of(Task label) const { return counts[static_cast<std::size_t>(label)]; }

  [[nodiscard]] double labelled(std::size_t task) const {
    return std::accumulate(counts[task].begin(), counts[task].end(), 0.0);
  }

  [[nodiscard]] double f1(std::size_t task) const {
    double chosen = 0;
    for (const auto& row : counts) {
      chosen += row[task];
    }
    return 2 * counts[task][task] / (chosen + labelled(task));
  }

  // Over the labels that occur.
  [[nodiscard]] double macro_f1() const {
    double sum = 0;
    double labels = 0;
    for (std::size_t task = 0; task < kTaskCount; ++task) {
      if (labelled(task) > 0) {
        sum += f1(task);
        ++labels;
      }
    }
    return sum / labels;
  }

  [[nodiscard]] double rows() const {
    double sum = 0;
    for (std::size_t task = 0; task < kTaskCount; ++task) {
      sum += labelled(task);
    }
    return sum;
  }
};

void print_confusion(const Confusion& confusion) {
  fmt::print("{:<16}", "label \\ choice");
  for (const std::string_view name : kTaskNames) {
    fmt::print("{:>14}", name);
  }
  fmt::print("{:>8}\n", "F1");
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    fmt::print("{:<16}", kTaskNames[task]);
    for (const double count : confusion.counts[task]) {
      fmt::print("{:>14.0f}", count);
    }
    fmt::print("{:>8.3f}\n", confusion.f1(task));
  }
}

double percent_of_hard_taken_for_simple(const Confusion& confusion) {
  double taken = 0;
  double rows = 0;
  for (const Task label : {Task::kReasoning, Task::kCodeReview}) {
    taken += confusion.of(label)[static_cast<std::size_t>(Task::kSimple)];
    rows += confusion.labelled(static_cast<std::size_t>(label));
  }
  return 100 * taken / rows;
}

void report_tasks(const Router& router, const std::vector<Json>& dev) {
  Confusion all;
  std::map<std::string, Confusion> by_language;
  for (const Json& row : dev) {
    const auto label = static_cast<std::size_t>(
        std::find(kTaskNames.begin(), kTaskNames.end(), row["label"].as_string()) -
        kTaskNames.begin());
    const Task chosen = router.choose({.user_turns = {row["text"].as_string()}}).value().task;
    for (Confusion* confusion : {&all, &by_language[row["lang"].as_string()]}) {
      ++confusion->counts.at(label).at(static_cast<std::size_t>(chosen));
    }
  }
  print_confusion(all);
  fmt::print("\n");
  for (const auto& [language, confusion] : by_language) {
    print_target(fmt::format("macro-F1 in {}, {} rows", language, confusion.rows()),
                 confusion.macro_f1(), ">= 0.75", confusion.macro_f1() >= 0.75);
  }
  const double gap = std::abs(by_language["en"].macro_f1() - by_language["es"].macro_f1());
  const double taken = percent_of_hard_taken_for_simple(all);
  print_target("macro-F1 on dev.jsonl", all.macro_f1(), ">= 0.85", all.macro_f1() >= 0.85);
  print_target("gap between English and Spanish", gap, "<= 0.08", gap <= 0.08);
  print_target("reasoning and code review classed as simple, %", taken, "<= 2", taken <= 2);
}

// As is_held_out in router/training/data.py.
bool is_held_out(std::string_view text) {
  unsigned sum = 0;
  for (const char byte : text) {
    sum += static_cast<unsigned char>(byte);
  }
  return sum % 5 == 0;
}

struct Ranked {
  double score = 0;
  int gain = 0;
};

double apgr(std::vector<Ranked> rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Ranked& a, const Ranked& b) { return a.score > b.score; });
  double recovered = 0;
  double area = 0;
  for (const Ranked& row : rows) {
    recovered += row.gain;
    area += recovered;
  }
  return area / static_cast<double>(rows.size() + 1) / recovered;
}

void report_difficulty(const std::vector<Json>& outcomes) {
  std::vector<Ranked> by_difficulty;
  std::vector<Ranked> by_length;
  for (const Json& row : outcomes) {
    const std::string& text = row["text"].as_string();
    if (is_held_out(text)) {
      const int gain = (row["strong_ok"].as_bool() ? 1 : 0) - (row["weak_ok"].as_bool() ? 1 : 0);
      by_difficulty.push_back({classify(text).difficulty, gain});
      by_length.push_back({static_cast<double>(text.size()), gain});
    }
  }
  const double found = apgr(by_difficulty);
  print_target(fmt::format("APGR on {} held-out outcomes", by_length.size()), found, ">= 0.66",
               found >= 0.66);
  fmt::print("{:<52}{:>9.3f}\n", "  the same, by prompt length alone", apgr(by_length));
}

void report_livebench() {
  const LiveBench bench;
  const auto best = bench.always_the([](const Showing& showing) { return showing.score; });
  const auto shares = [&](const LiveBench::Policy& policy, bool with_agentic) {
    const Showing own = bench.of(policy, with_agentic);
    const Showing most = bench.of(best, with_agentic);
    return Showing{100 * own.score / most.score, 100 * own.cost / most.cost};
  };
  const auto print = [&](std::string_view name, const LiveBench::Policy& policy) {
    const Showing all = shares(policy, true);
    const Showing others = shares(policy, false);
    fmt::print("{:<40}{:>8.1f}{:>8.1f}{:>16.1f}{:>8.1f}\n", name, all.score, all.cost, others.score,
               others.cost);
  };
  fmt::print("\nLiveBench, % of the best model's{:>16}{:>8}{:>16}{:>8}\n", "score", "cost",
             "no agents: score", "cost");
  print("always the best model", best);
  print("always the cheapest", bench.always_the([](const Showing& each) { return -each.cost; }));
  print("the routing table, standard tier", LiveBench::by_table(Tier::kStandard));
  print("the routing table, strong tier", LiveBench::by_table(Tier::kStrong));
  const auto costs = builtin_routing_table().cost_of_failure;
  for (std::size_t mode = 0; mode < costs.size(); ++mode) {
    print(kModeNames.at(mode), LiveBench::by_evidence(costs.at(mode)));
  }
  for (const double cost : {5, 10, 15, 25, 30, 50, 100}) {
    print(fmt::format("  with a cost of failure of {}", cost), LiveBench::by_evidence(cost));
  }
  for (const bool with_agentic : {true, false}) {
    const Showing of_auto = shares(LiveBench::by_evidence(costs.front()), with_agentic);
    const std::string_view which = with_agentic ? "all tests" : "without the agentic tests";
    print_target(fmt::format("auto's score, %, {}", which), of_auto.score, ">= 97",
                 of_auto.score >= 97);
    print_target(fmt::format("auto's cost, %, {}", which), of_auto.cost, "<= 10",
                 of_auto.cost <= 10);
  }
}

void report_learning(const Router& router) {
  std::vector<int> away;
  std::vector<int> back;
  for (unsigned seed = 0; seed < kSimulatedTeams; ++seed) {
    test::RoutingSimulation team(router, seed);
    away.push_back(team.until_traffic_leaves());
    back.push_back(team.until_traffic_returns());
  }
  std::ranges::sort(away);
  std::ranges::sort(back);
  print_target("rated requests until traffic moves, slowest seed", away.back(), "<= 100",
               away.back() <= 100);
  fmt::print("{:<52}{:>9}\n", "  the median seed", away[away.size() / 2]);
  const int never = test::RoutingSimulation::kGiveUpAfter;
  print_target("until it is back after recovery, slowest seed", back.back(),
               fmt::format("< {}", never), back.back() < never);
  fmt::print("{:<52}{:>9}\n", "  the median seed", back[back.size() / 2]);
}

// Sorted. The prompts take turns, so that the processor's caches do not hold just one's weights.
std::vector<double> microseconds(const Router& router, const std::vector<std::string>& prompts) {
  std::vector<double> times;
  for (std::size_t i = 0; i < kTimedDecisions; ++i) {
    const auto start = std::chrono::steady_clock::now();
    CHECK_INVARIANT(router.choose({.user_turns = {prompts[i % prompts.size()]}}).has_value());
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count());
  }
  std::sort(times.begin(), times.end());
  return times;
}

void report_speed(const Router& router, const std::vector<std::string>& prompts) {
  const std::vector<double> times = microseconds(router, prompts);
  const double median = times[times.size() / 2];
  print_target("a decision, median, microseconds", median, "<= 50", median <= 50);
  fmt::print("{:<52}{:>9.3f}\n", "  99th percentile", times[times.size() * 99 / 100]);

  double slowest = 0;
  for (const std::string& unit : {prompts.front(), std::string("a "), std::string("\n"),
                                  std::string("x;\n"), std::string("漢字"), std::string("!")}) {
    std::string large;
    while (large.size() < kMegabyte) {
      large += unit;
    }
    slowest = std::max(slowest, microseconds(router, {large})[kTimedDecisions / 2]);
  }
  print_target("1 MB, slowest of six kinds, median, microseconds", slowest, "<= 1000",
               slowest <= 1000);
}

void run(const std::string& folder) {
  const Catalogue catalogue(builtin_listing());
  const Router router(catalogue, builtin_routing_table());
  const std::vector<Json> dev = read_rows(folder + "/dev.jsonl");
  const std::vector<Json> outcomes = read_rows(folder + "/outcomes.jsonl");
  std::vector<std::string> prompts;
  if (dev.empty() || outcomes.empty()) {
    fmt::print("Accuracy skipped: {} has no dev.jsonl and outcomes.jsonl.\n", folder);
    prompts = {"Explain why bridges have expansion joints, and what happens without them. ",
               "Escribe una función que ordene una lista de fechas.", "thanks!"};
  } else {
    report_tasks(router, dev);
    report_difficulty(outcomes);
    for (const Json& row : dev) {
      prompts.push_back(row["text"].as_string());
    }
  }
  report_livebench();
  report_learning(router);
  report_speed(router, prompts);
}

}  // namespace
}  // namespace sandgate::router

int main(int argc, char** argv) { sandgate::router::run(argc > 1 ? argv[1] : "../shared/routing"); }
