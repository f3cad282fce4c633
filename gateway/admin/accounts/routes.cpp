// The operations as HTTP routes.
#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "gateway/admin/accounts/csv_export.h"
#include "gateway/admin/accounts/operation.h"
#include "gateway/http/budget.h"

namespace sandgate::accounts {
namespace {

constexpr std::size_t kShownNameBytes = 60;

using Names = std::vector<std::string>;

Names names_of(const Parameters& parameters) {
  Names names;
  for (const Parameter& parameter : parameters) {
    if (parameter.type != Parameter::Type::kFile) {
      names.emplace_back(parameter.name);
    }
  }
  return names;
}

// A misspelt limit or dry run must not be silently ignored.
Status check_known(std::string_view name, std::string_view kind, const Names& known) {
  if (std::ranges::find(known, name) == known.end()) {
    return invalid_field(utf8_head(name, kShownNameBytes),
                         fmt::format("is not a {} of this request, which takes {}", kind,
                                     known.empty() ? "none" : join(known, ", ")));
  }
  return {};
}

Status check_query(const Names& given, const Names& known) {
  for (const std::string& name : given) {
    TRY_OK(check_known(name, "query parameter", known));
    if (std::ranges::count(given, name) > 1) {
      return invalid_field(name, "must be given only once");
    }
  }
  return {};
}

Status read_json_arguments(http::Exchange& exchange, const Names& known, Call& call) {
  TRY_OK(check_query(exchange.query_names(), {}));
  TRY(call.arguments, exchange.read_json());
  TRY_OK(JsonFields::of(call.arguments));
  for (const JsonMember& member : call.arguments.members()) {
    TRY_OK(check_known(member.key, "field", known));
  }
  return {};
}

Status read_arguments(http::Exchange& exchange, const Operation& operation, Call& call) {
  const Parameters parameters = operation.all_parameters();
  Names known = names_of(parameters);
  const bool takes_file = std::ranges::any_of(
      parameters, [](const Parameter& each) { return each.type == Parameter::Type::kFile; });
  if (!takes_file && (exchange.method() == "POST" || exchange.method() == "PATCH")) {
    return read_json_arguments(exchange, known, call);
  }
  if (operation.is_paged) {
    known.emplace_back("format");
  }
  const Names given = exchange.query_names();
  TRY_OK(check_query(given, known));
  for (const Parameter& parameter : parameters) {
    std::string text = exchange.query(parameter.name);
    const bool is_given_flag = parameter.type == Parameter::Type::kFlag &&
                               std::ranges::find(given, parameter.name) != given.end();
    if (parameter.type == Parameter::Type::kFile) {
      TRY(call.arguments.slot(parameter.name), exchange.read_body());
    } else if (!text.empty() || is_given_flag) {
      TRY_OK(call.set_from_text(parameter, std::move(text)));
    }
  }
  return {};
}

Status send_csv(http::Exchange& exchange, const Operation& operation, Call call) {
  std::int64_t largest_piece = 0;
  return CsvExport::run(operation, std::move(call), [&](std::string_view piece) -> Status {
    // A piece stays in memory for as long as the client does not read it.
    if (std::ssize(piece) > largest_piece) {
      TRY_OK(exchange.memory().grow(std::ssize(piece) - largest_piece));
      largest_piece = std::ssize(piece);
    }
    if (!exchange.has_replied()) {
      const std::string_view name = operation.route.substr(operation.route.rfind('/') + 1);
      exchange.set_header("Content-Disposition",
                          fmt::format(R"(attachment; filename="{}.csv")", name));
      exchange.begin_stream("text/csv; charset=utf-8");
    }
    return exchange.write(piece) ? Status() : fail(Code::kCancelled, "The client left.");
  });
}

Status serve(http::Exchange& exchange, const Operation& operation, Database& database) {
  Call call{.database = database,
            .actor = credits::Actor::of(exchange.caller()),
            .caller = exchange.caller(),
            .id = operation.route.contains("{id}") ? exchange.parameter("id") : "",
            .idempotency_key = std::string(exchange.header("Idempotency-Key"))};
  TRY_OK(read_arguments(exchange, operation, call));
  exchange.set_header("Cache-Control", "no-store");

  const std::string format = operation.is_paged ? exchange.query("format") : "";
  if (format == "csv") {
    return send_csv(exchange, operation, std::move(call));
  }
  if (!format.empty() && format != "json") {
    return invalid_field("format", "must be json or csv");
  }
  TRY(const Json reply, operation.run(call));
  exchange.send_json(reply);
  return {};
}

}  // namespace

void add_routes(Database& database, const std::function<void()>& catch_up_request_log,
                http::Routes& routes) {
  for (const Operation& operation : all_operations()) {
    const std::size_t space = operation.route.find(' ');
    const std::string_view pattern = operation.route.substr(space + 1);
    routes.add(
        {.method = std::string(operation.route.substr(0, space)),
         .pattern = std::string(pattern),
         .access = pattern.starts_with("/admin/") ? http::Access::kAdmin : http::Access::kUser,
         .summary = std::string(operation.summary),
         .handler = [operation, &database, catch_up_request_log](http::Exchange& exchange) {
           if (operation.reads_request_log) {
             catch_up_request_log();
           }
           return serve(exchange, operation, database);
         }});
  }
}

}  // namespace sandgate::accounts
