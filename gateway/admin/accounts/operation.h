// Each verb on accounts and credit is written once, and becomes both a route and a command.
#pragma once

#include <string>
#include <vector>

#include "common/database.h"
#include "common/json_fields.h"
#include "credits/accounts.h"
#include "gateway/http/routes.h"

namespace sandgate::accounts {

// A field of the body, or for GET of the query, or an argument of the command.
struct Parameter {
  enum class Type : std::uint8_t {
    kText,
    kAmount,  // The command takes it as people type it, and refuses what could mean two amounts.
    kInteger,
    kFlag,
    kBoolean,  // As kFlag, but the command takes "true" or "false" after it.
    kList,     // Separated by commas, except in JSON.
    kFile,     // The raw body, or the file that the command names. The others then go in the query.
  };
  enum class Use : std::uint8_t {
    kOptional,
    kPositional,
    kClearable,  // null in JSON, and "none" on the command line.
  };

  std::string_view name;
  std::string_view help;
  Type type = Type::kText;
  Use use = Use::kOptional;
};

using Parameters = std::vector<Parameter>;

constexpr std::size_t kDateLength = std::string_view("2030-01-31").size();

struct TimeSpan {
  UnixMillis from = 0;
  std::optional<UnixMillis> until;  // Excluded.
};

struct Call {
  Database& database;
  credits::Actor actor;
  Caller caller;
  std::string id;  // The {id} of the path, or the command's first argument.
  Json arguments = Json::object();
  std::string idempotency_key;

  [[nodiscard]] JsonFields fields() const { return *JsonFields::of(arguments); }
  // Also true for null, which clears a setting.
  [[nodiscard]] bool mentions(std::string_view name) const;
  [[nodiscard]] Result<credits::PageRequest> page() const;
  [[nodiscard]] Result<std::optional<NanoCredits>> optional_amount(std::string_view name) const;
  [[nodiscard]] Result<std::optional<UnixMillis>> optional_time(std::string_view name) const;
  [[nodiscard]] Result<std::optional<UnixMillis>> expiry() const;
  // From `from` and `to`. A date in `to` counts whole.
  [[nodiscard]] Result<TimeSpan> time_span() const;
  // As an object, or as in the header.
  [[nodiscard]] Result<Tags> tags() const;
  // Changes what the call mentions of `spending_cap` and `cap_period`, each after `prefix`.
  Status read_cap(std::optional<NanoCredits>& cap, std::string& period,
                  const std::string& prefix = {}) const;

  // For arguments that arrive as text: from a query or from the command line.
  Status set_from_text(const Parameter& parameter, std::string text);
};

class CsvExport;

struct Operation {
  std::string_view route;    // "POST /admin/accounts/{id}/keys". Under /admin/ it is for admins.
  std::string_view command;  // After "sandgate admin"; empty if there is none.
  std::string_view id_name;  // What the command calls the {id}, such as "ACCOUNT".
  std::string_view example;  // Arguments of the command.
  std::string_view summary;
  Parameters parameters;
  std::string_view columns;  // Of a list's table, separated by spaces.
  Result<Json> (*run)(const Call&) = nullptr;
  // Gives all rows to the export, where that costs less than running each page. May be null.
  Status (*export_rows)(const Call&, CsvExport&) = nullptr;
  bool is_paged = false;  // Takes `limit` and `after` too, and can be had as CSV.
  bool is_idempotent = false;
  bool reads_request_log = false;

  [[nodiscard]] Parameters all_parameters() const;
};

using Operations = std::vector<Operation>;

Operations account_operations();
Operations key_operations();
Operations credit_operations();
Operations report_operations();
Operations member_operations();
Operations payment_operations();
Operations request_operations();
Operations all_operations();

void add_routes(Database& database, const std::function<void()>& catch_up_request_log,
                http::Routes& routes);

// A JSON value as the cell of a table.
std::string cell_text(const Json& value);

Json optional_text_json(const std::string& text);  // Null if it is empty.
Json optional_amount_json(std::optional<NanoCredits> amount);
Json optional_time_json(std::optional<UnixMillis> time);

template <typename Item, typename ToJson>
Json page_json(const credits::Page<Item>& page, ToJson to_json) {
  Json data = Json::array();
  for (const Item& item : page.items) {
    data.push(to_json(item));
  }
  return Json::object({{"data", std::move(data)},
                       {"has_more", !page.next.empty()},
                       {"next", optional_text_json(page.next)}});
}

}  // namespace sandgate::accounts
