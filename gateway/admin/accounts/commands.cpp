// The operations as `sandgate admin ...`, and the two commands that only the host can run.
#include "gateway/admin/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "common/fd.h"
#include "common/text.h"
#include "common/unicode.h"
#include "credits/installation.h"
#include "credits/topup_file.h"
#include "credits/verify.h"
#include "gateway/admin/accounts/csv_export.h"
#include "gateway/admin/accounts/operation.h"

namespace sandgate::accounts {
namespace {

using cli::Invocation;
using Kind = cli::Option::Kind;
using Cells = std::vector<std::string>;

constexpr std::size_t kColumnGap = 2;

cli::Option json_option() { return {"--json", "Print JSON, as the API does", Kind::kFlag}; }

// "spending_cap" is --spending-cap, or as a positional argument SPENDING_CAP.
std::string option_name(const Parameter& parameter) {
  std::string name(parameter.name);
  if (parameter.use == Parameter::Use::kPositional) {
    std::ranges::transform(name, name.begin(), [](char c) { return std::toupper(c); });
    return name;
  }
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

cli::Option option_of(const Parameter& parameter) {
  cli::Option option{option_name(parameter), std::string(parameter.help)};
  if (parameter.use == Parameter::Use::kPositional) {
    option.kind = Kind::kRequired;
  } else if (parameter.type == Parameter::Type::kFlag) {
    option.kind = Kind::kFlag;
  } else if (parameter.use == Parameter::Use::kClearable) {
    option.help += "; `none` turns it off";
  }
  return option;
}

Status read_arguments(const Invocation& invocation, const Parameters& parameters, Call& call) {
  for (const Parameter& parameter : parameters) {
    const std::string name = option_name(parameter);
    if (!invocation.has(name)) {
      continue;
    }
    std::string text = invocation.value(name);
    if (parameter.type == Parameter::Type::kFile) {
      TRY(text, read_file(text, credits::kMaxTopUpFileBytes));
    } else if (parameter.type == Parameter::Type::kFlag && text.empty()) {
      text = "true";
    }
    TRY_OK(call.set_from_text(parameter, std::move(text)));
  }
  return {};
}

std::size_t width_of(std::string_view text) { return code_points(text).size(); }

void print_table(const std::vector<Cells>& rows) {
  std::vector<std::size_t> widths(rows.empty() ? 0 : rows.front().size());
  for (const Cells& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  for (const Cells& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += row[column];
      line.append(widths[column] - width_of(row[column]) + kColumnGap, ' ');
    }
    fmt::print("{}\n", trim(line));
  }
}

void print_list(const Json& items, std::string_view columns) {
  if (items.size() == 0) {
    fmt::print("Nothing to list.\n");
    return;
  }
  std::vector<Cells> rows(1);
  for (const JsonMember& member : items.at(0).members()) {
    if (fmt::format(" {} ", columns).contains(fmt::format(" {} ", member.key)) ||
        member.key.starts_with("tag:")) {
      rows.front().push_back(member.key);
    }
  }
  for (const Json& item : items.items()) {
    Cells cells;
    for (const std::string& column : rows.front()) {
      cells.push_back(item.has(column) ? cell_text(item[column]) : "-");
    }
    rows.push_back(std::move(cells));
  }
  print_table(rows);
}

void print_reply(const Invocation& invocation, const Json& reply, std::string_view columns = {}) {
  if (invocation.has("--json")) {
    fmt::print("{}\n", reply.dump());
    return;
  }
  std::vector<Cells> others;
  for (const auto& [name, value] : reply.members()) {
    if (name == "data") {
      print_list(value, columns);
    } else if (name == "next" && !value.is_null()) {
      fmt::print("There is more: add --after {}\n", value.as_string());
    } else if (name != "has_more" && !value.is_null() && value != Json::array()) {
      others.push_back({name, cell_text(value)});
    }
  }
  print_table(others);
}

Status run_operation(const Operation& operation, const Invocation& invocation) {
  TRY(const auto database, invocation.open_database());
  Call call{.database = *database,
            .actor = credits::Actor::command_line(),
            .id = invocation.value(operation.id_name),
            .idempotency_key = invocation.value("--idempotency-key")};
  TRY_OK(read_arguments(invocation, operation.all_parameters(), call));
  if (invocation.has("--csv")) {
    return CsvExport::run(operation, std::move(call),
                          [](std::string_view piece) { return write_all(fileno(stdout), piece); });
  }
  TRY(const Json reply, operation.run(call));
  print_reply(invocation, reply, operation.columns);
  return {};
}

cli::Command command_of(const Operation& operation) {
  cli::Command command{
      .path = fmt::format("admin {}", operation.command),
      .summary = std::string(operation.summary),
      .example = fmt::format("sandgate admin {} {}", operation.command, operation.example),
      .run = [operation](const Invocation& given) { return run_operation(operation, given); }};
  if (!operation.id_name.empty()) {
    command.options.push_back(
        {std::string(operation.id_name),
         operation.id_name == "ACCOUNT" ? "Its name or id" : "As it is listed", Kind::kRequired});
  }
  for (const Parameter& parameter : operation.all_parameters()) {
    command.options.push_back(option_of(parameter));
  }
  if (operation.is_idempotent) {
    command.options.push_back({"--idempotency-key", "A repeat with this key changes nothing"});
  }
  if (operation.is_paged) {
    command.options.push_back({"--csv", "Print all pages as CSV", Kind::kFlag});
  }
  command.options.push_back(json_option());
  return command;
}

Status reissue_admin_key(const Invocation& invocation) {
  TRY(const auto database, invocation.open_database());
  TRY(const std::string key,
      credits::Installation(*database).reissue_admin_key(credits::Actor::command_line()));
  print_reply(invocation, Json::object({{"admin_key", key}}));
  if (!environment("SANDGATE_ADMIN_KEY").empty()) {
    fmt::print(stderr, "A server that runs with SANDGATE_ADMIN_KEY takes only that key.\n");
  }
  return {};
}

void print_verification(const credits::Verification& report) {
  std::vector<Cells> books{{"book", "balance"}};
  for (const auto& [book, balance] : report.books) {
    books.push_back({book, format_credits(balance)});
  }
  print_table(books);
  if (report.shortfalls > 0) {
    fmt::print(
        "Charges above their holds: {}. The operator paid the shortfall of {}; see `sandgate admin "
        "shortfalls`.\n",
        report.shortfalls,
        format_credits(-report.books.at(std::string(credits::book::kShortfall))));
  }
  for (const std::string& fault : report.faults) {
    fmt::print("FAULT: {}\n", fault);
  }
  fmt::print("{}: {} accounts, {} entries, {} open holds\n", report.fault_count == 0 ? "OK" : "BAD",
             report.accounts, report.entries, report.open_holds);
}

Json verification_json(const credits::Verification& report) {
  Json books = Json::object();
  for (const auto& [book, balance] : report.books) {
    books.set(book, format_credits(balance));
  }
  return Json::object({{"ok", report.fault_count == 0},
                       {"accounts", report.accounts},
                       {"entries", report.entries},
                       {"open_holds", report.open_holds},
                       {"shortfalls", report.shortfalls},
                       {"books", std::move(books)},
                       {"faults", Json::strings(report.faults)}});
}

Status verify(const Invocation& invocation) {
  TRY(const auto database, invocation.open_database());
  TRY(const credits::Verification report, credits::verify_ledger(*database));
  if (invocation.has("--json")) {
    print_reply(invocation, verification_json(report));
  } else {
    print_verification(report);
  }
  if (report.fault_count > 0) {
    return fail(Code::kCorrupt, fmt::format("The ledger has faults: {}.", report.fault_count));
  }
  return {};
}

}  // namespace
}  // namespace sandgate::accounts

namespace sandgate::cli {

Commands account_commands() {
  Commands commands;
  for (const accounts::Operation& operation : accounts::all_operations()) {
    if (!operation.command.empty()) {
      commands.push_back(accounts::command_of(operation));
    }
  }
  commands.push_back({.path = "admin reissue-admin-key",
                      .summary = "Replace a lost admin key; the old one stops working",
                      .example = "sandgate admin reissue-admin-key",
                      .options = {accounts::json_option()},
                      .run = accounts::reissue_admin_key});
  commands.push_back({.path = "ledger verify",
                      .summary = "Recompute every balance from the journal",
                      .example = "sandgate ledger verify --data /var/lib/sandgate",
                      .options = {accounts::json_option()},
                      .run = accounts::verify});
  return commands;
}

}  // namespace sandgate::cli
