// `sandgate route evaluate` and `sandgate route forget`.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "common/crypto.h"
#include "common/fd.h"
#include "common/text.h"
#include "credits/amount.h"
#include "credits/keys.h"
#include "gateway/admin/commands.h"
#include "gateway/admin/models/stored_rows.h"
#include "gateway/admin/routing/examiner.h"
#include "router/learning/trial_store.h"
#include "router/router.h"
#include "router/routing_table.h"
#include "router/sources/sources.h"

namespace sandgate::cli {
namespace {

constexpr std::size_t kLargestExam = 64 * kMiB;
constexpr std::size_t kLettersInUsersName = 6;

std::string url_of_server(const Invocation& call) {
  if (call.has("--url")) {
    const std::string url = call.value("--url");
    return url.substr(0, url.find_last_not_of('/') + 1);
  }
  const ConfigSection server = call.config.section("server");
  const std::string listen = environment("SANDGATE_LISTEN");
  const std::string url =
      server.text("public_url",
                  "http://" + (listen.empty() ? server.text("listen", "127.0.0.1:8080") : listen));
  return url.substr(0, url.find_last_not_of('/') + 1);
}

std::vector<std::string> named_models(const Invocation& call) {
  const std::string list = call.value("--models");
  std::vector<std::string> models;
  for (const std::string_view name : split(list, ',')) {
    if (!trim(name).empty()) {
      models.emplace_back(trim(name));
    }
  }
  return models;
}

// It has a user of its own, so that no answer's code can see anyone's files or secrets.
Result<credits::Key> make_key(const Invocation& call, Database& database, NanoCredits budget) {
  credits::Accounts accounts(database);
  TRY(const credits::Account account,
      call.has("--account") ? accounts.get(call.value("--account")) : accounts.owner());
  return credits::Keys(database).issue(credits::Actor::command_line(), account.id, "",
                                       {.name = "evaluation-" + random_token(kLettersInUsersName),
                                        .expires_at = system_clock().now() + kDay,
                                        .spending_cap = budget});
}

void add_marks(const routing::MarkedQuestion& marked, const std::string& name,
               std::vector<router::TrialRow>& rows) {
  for (const routing::Mark& mark : marked.marks) {
    auto row = std::ranges::find_if(rows, [&](const router::TrialRow& each) {
      return each.task == marked.task && each.model == mark.model;
    });
    if (row == rows.end()) {
      row = rows.insert(row, {.name = name,
                              .task = marked.task,
                              .model = mark.model,
                              .created_at = system_clock().now()});
    }
    row->counts.prompts += 1;
    row->counts.failed += mark.has_passed ? 0 : 1;
    row->counts.hardness += router::hardness_of(marked.difficulty);
    row->cost += mark.cost;
  }
}

void print_rows(std::vector<router::TrialRow> rows) {
  std::ranges::stable_sort(rows, {}, &router::TrialRow::task);
  constexpr std::string_view kLine = "{:<15}{:<45}{:>9}  {}\n";
  fmt::print(kLine, "task", "model", "passed", "cost");
  for (const router::TrialRow& row : rows) {
    fmt::print(kLine, router::task_name(row.task), row.model,
               fmt::format("{}/{}", row.counts.prompts - row.counts.failed, row.counts.prompts),
               format_credits(row.cost));
  }
}

Status evaluate(const Invocation& call) {
  if (!call.has("--budget")) {
    return fail(Code::kInvalid, "Give the most that this may cost, as in --budget 5.00");
  }
  TRY(const NanoCredits budget,
      credits::parse_spreadsheet_credits(call.value("--budget"), "--budget"));
  TRY(const std::string bytes, read_file(call.value("FILE"), kLargestExam));
  TRY(const std::vector<routing::Question> questions, routing::read_exam(bytes));
  TRY(const std::unique_ptr<Database> database, call.open_database());
  TRY(const catalogue::StoredRows stored, read_stored_rows(call));
  TRY(router::Listing listing,
      catalogue::make_listing(stored, catalogue::read_operator_rows(call.config),
                              system_clock().now()));
  const router::Catalogue catalogue(std::move(listing));
  const router::Router router(catalogue, router::read_routing_table(call.config));
  const std::string name = repair_utf8(std::filesystem::path(call.value("FILE")).stem().string());

  TRY(const credits::Key key, make_key(call, *database, budget));
  routing::Examiner examiner(url_of_server(call), key.secret, catalogue, router,
                             named_models(call));
  std::vector<router::TrialRow> rows;
  Status status;
  std::size_t done = 0;
  // A prompt counts only once every model has had it, so that all are compared on the same ones.
  while (status && done < questions.size()) {
    if (const auto marked = examiner.examine(questions[done])) {
      add_marks(*marked, name, rows);
      status = router::save_trials(*database, rows);
      ++done;
    } else {
      status = fail(marked.error().code, fmt::format("Stopped at line {}. {}", questions[done].line,
                                                     marked.error().message));
    }
  }
  TRY(const credits::Key used, credits::Keys(*database).get(key.id));
  TRY_OK(credits::Accounts(*database).remove_user(credits::Actor::command_line(), key.user_id));
  if (!rows.empty()) {
    print_rows(rows);
  }
  fmt::print("{} of {} prompts are now evidence under the name \"{}\". They cost {} of {}.\n", done,
             questions.size(), name, format_credits(used.spent), format_credits(budget));
  return status;
}

Status forget(const Invocation& call) {
  TRY(const std::unique_ptr<Database> database, call.open_database());
  TRY(const bool was_there, router::forget_trials(*database, call.value("NAME")));
  if (!was_there) {
    return fail(Code::kNotFound,
                "There is no evaluation of this name. The Routing page lists them.");
  }
  fmt::print("Its results are no longer evidence.\n");
  return {};
}

}  // namespace

Commands evaluation_commands() {
  return {{.path = "route evaluate",
           .summary = "Try models on your own prompts, and make the results evidence for `auto`",
           .example = "sandgate route evaluate prompts.csv --budget 5.00",
           .options = {{"FILE", "CSV or JSON Lines with prompt, and expected or check",
                        Option::Kind::kRequired},
                       {"--budget", "The most that it may cost, in credits (required)"},
                       {"--models",
                        "Ids, separated by commas (default: those that `auto` considers first)"},
                       {"--account", "The account that pays (default: the owner's)"},
                       {"--url", "The running server (default: from the settings)"}},
           .run = evaluate},
          {.path = "route forget",
           .summary = "Remove the results of an evaluation",
           .example = "sandgate route forget prompts",
           .options = {{"NAME", "Its file's name, without the ending", Option::Kind::kRequired}},
           .run = forget}};
}

}  // namespace sandgate::cli
