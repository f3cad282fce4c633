#include "credits/people_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/text.h"
#include "common/unicode.h"
#include "credits/amount.h"
#include "credits/csv.h"
#include "credits/ledger.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

constexpr std::string_view kNobodyInvited = "Nobody was invited.";
constexpr const char* kNoAddress = "This line has no email address, but the others do.";
constexpr auto kPersonColumns = std::to_array<std::string_view>(
    {"email", "emails", "emailaddress", "mail", "correo", "correoelectrónico", "emailadresse",
     "courriel", "username", "name", "fullname", "names", "nombre"});
constexpr auto kRoleColumns = std::to_array<std::string_view>({"role", "rol", "rolle"});
constexpr auto kCapColumns =
    std::to_array<std::string_view>({"spendingcap", "allowance", "cap", "limit", "budget"});
constexpr auto kPeriodColumns = std::to_array<std::string_view>({"capperiod", "period"});

struct People {
  void add(Result<ListedPerson> person, std::int64_t line) {
    if (!person) {
      faults.add(line, person.error().message);
      return;
    }
    person->line = line;
    const auto [place, is_new] = places.try_emplace(fold_name(person->name), all.size());
    if (is_new) {
      all.push_back(std::move(*person));
    } else if (const ListedPerson& first = all[place->second];
               first.is_manager != person->is_manager || first.cap != person->cap ||
               first.period != person->period) {
      faults.add(line,
                 fmt::format("Line {} has this person too, with other settings.", first.line));
    }
  }

  std::vector<ListedPerson> all;
  std::map<std::string, std::size_t> places;
  LineFaults faults;
};

// Also from "Ada Lovelace <ada@example.com>" and "mailto:ada@example.com".
std::vector<std::string> addresses_in(std::string_view line) {
  std::string spaced = to_lower(line);
  std::ranges::replace_if(
      spaced, [](char byte) { return std::string_view("\t\r,;|<>\"()[]:").contains(byte); }, ' ');
  std::vector<std::string> addresses;
  for (const std::string_view word : split(spaced, ' ')) {
    if (word.contains('@')) {
      addresses.emplace_back(word.substr(0, word.find_last_not_of('.') + 1));
    }
  }
  return addresses;
}

Result<ListedPerson> person_named(std::string_view text) {
  const std::vector<std::string> addresses = addresses_in(text);
  if (addresses.size() > 1) {
    return fail(Code::kInvalid, "This cell has several addresses.");
  }
  ListedPerson person;
  TRY(person.name, checked_name(addresses.empty() ? text : addresses.front()));
  return person;
}

Result<std::string> period_in(std::string_view cell) {
  std::string word = to_lower(cell);
  for (const std::string_view period :
       {cap_period::kDaily, cap_period::kMonthly, cap_period::kLifetime}) {
    if (word == period || word == adjective_of(period)) {
      return std::string(period);
    }
  }
  TRY_OK(word.empty() ? Status() : check_cap_period(word, "period"));
  return word;
}

Result<ListedPerson> person_in_row(const CsvRow& header, const CsvRow& row) {
  const auto cell = [&](ColumnNames names) { return cell_of(row, find_column(header, names)); };
  if (row.cells.size() > header.cells.size()) {
    return fail(Code::kInvalid, fmt::format("The row has {} cells, but the file has {} columns.",
                                            row.cells.size(), header.cells.size()));
  }
  TRY(ListedPerson person, person_named(cell(kPersonColumns)));
  const std::string role = to_lower(cell(kRoleColumns));
  if (!role.empty() && role != "member" && role != "manager") {
    return invalid_field("role", "must be member or manager");
  }
  person.is_manager = role == "manager";
  if (!cell(kCapColumns).empty()) {
    TRY(person.cap, parse_spreadsheet_credits(cell(kCapColumns), "allowance"));
  }
  TRY(person.period, period_in(cell(kPeriodColumns)));
  return person;
}

// False if the text has no header row. Rows above the header are titles.
bool read_table(std::string_view text, People& people) {
  std::vector<CsvRow> best;
  std::size_t best_header = 0;
  for (const char delimiter : kDelimiters) {
    std::vector<CsvRow> rows = read_csv(text, delimiter).value_or(std::vector<CsvRow>());
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (!addresses_in(join(rows[index].cells, " ")).empty()) {
        break;
      }
      if (find_column(rows[index], kPersonColumns)) {
        if (best.empty() || rows[index].cells.size() > best[best_header].cells.size()) {
          best = std::move(rows);
          best_header = index;
        }
        break;
      }
    }
  }
  const bool has_addresses = text.contains('@');
  for (std::size_t index = best_header + 1; index < best.size(); ++index) {
    const CsvRow& row = best[index];
    const std::string name = to_lower(cell_of(row, find_column(best[best_header], kPersonColumns)));
    if (row.cells == best[best_header].cells || name == "total" || name == "```") {
      continue;
    }
    if (has_addresses && !join(row.cells, " ").contains('@')) {
      people.faults.add(row.line, kNoAddress);
    } else {
      people.add(person_in_row(best[best_header], row), row.line);
    }
  }
  return !best.empty();
}

bool has_a_setting(std::string_view line) {
  std::string spaced = to_lower(line);
  std::ranges::replace_if(spaced, [](char byte) { return kDelimiters.contains(byte); }, '\n');
  return std::ranges::any_of(split(spaced, '\n'), [](std::string_view cell) {
    return trim(cell) == "manager" || parse_spreadsheet_credits(trim(cell), "").has_value();
  });
}

// Addresses, however they are separated, or else a name on each line.
void read_lines(std::string text, People& people) {
  if (!text.contains('\n')) {
    std::ranges::replace(text, '\r', '\n');
  }
  const bool has_addresses = text.contains('@');
  std::int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::vector<std::string> addresses = addresses_in(line);
    if (trim(line).find_first_not_of(kDelimiters) == std::string_view::npos) {
      continue;
    }
    if (has_a_setting(line)) {
      people.faults.add(number,
                        "A role or an allowance needs a header row, such as email,role,allowance.");
    } else if (!has_addresses && trim(line).find_first_of(kDelimiters) != std::string_view::npos) {
      people.faults.add(number,
                        "This could be one person or several. Put each on a line, without commas.");
    } else if (!has_addresses) {
      people.add(person_named(line), number);
    } else if (addresses.empty() && !people.all.empty()) {
      people.faults.add(number, kNoAddress);
    }
    for (const std::string& address : addresses) {
      people.add(person_named(address), number);
    }
  }
}

}  // namespace

Result<std::vector<ListedPerson>> read_people_list(std::string_view bytes) {
  TRY(std::string text, decode_spreadsheet_text(bytes));
  People people;
  if (!read_table(text, people)) {
    read_lines(std::move(text), people);
  }
  TRY_OK(people.faults.status(kNobodyInvited));
  if (people.all.empty() || people.all.size() > kMostListedPeople) {
    return fail(
        Code::kInvalid,
        fmt::format("{} A list must have 1 to {} people.", kNobodyInvited, kMostListedPeople),
        "invalid_file");
  }
  return std::move(people.all);
}

}  // namespace sandgate::credits
