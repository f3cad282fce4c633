#include "gateway/admin/accounts/operation.h"

#include <algorithm>

#include "common/text.h"
#include "credits/amount.h"

namespace sandgate::accounts {
namespace {

Result<Json> typed_value(const Parameter& parameter, std::string text) {
  switch (parameter.type) {
    case Parameter::Type::kAmount: {
      const bool is_negative = text.starts_with('-');
      TRY(const NanoCredits size,
          credits::parse_spreadsheet_credits(text.substr(is_negative ? 1 : 0), parameter.name));
      return Json(format_credits(is_negative ? -size : size));
    }
    case Parameter::Type::kInteger:
      if (const auto number = parse_int(text)) {
        return Json(*number);
      }
      return invalid_field(parameter.name, "must be a whole number");
    case Parameter::Type::kFlag:
    case Parameter::Type::kBoolean:
      if (const std::string word = to_lower(text); word == "true" || word == "1") {
        return Json(true);
      } else if (word == "false" || word == "0") {
        return Json(false);
      }
      return invalid_field(parameter.name, "must be true or false");
    case Parameter::Type::kList: {
      Json items = Json::array();
      for (const std::string_view item : split(text, ',')) {
        items.push(trim(item));
      }
      return items;
    }
    case Parameter::Type::kText:
    case Parameter::Type::kFile:
      break;
  }
  return Json(std::move(text));
}

}  // namespace

bool Call::mentions(std::string_view name) const {
  return std::ranges::any_of(arguments.members(),
                             [&](const JsonMember& member) { return member.key == name; });
}

Result<credits::PageRequest> Call::page() const {
  credits::PageRequest request;
  TRY(const auto limit, fields().integer("limit", 1, credits::PageRequest::kMaxLimit));
  request.limit = limit.value_or(request.limit);
  TRY(request.after, fields().text("after"));
  return request;
}

Result<std::optional<NanoCredits>> Call::optional_amount(std::string_view name) const {
  if (!arguments.has(name)) {
    return std::nullopt;
  }
  return credits::credits_from_json(arguments[name], name);
}

Result<std::optional<UnixMillis>> Call::optional_time(std::string_view name) const {
  if (!arguments.has(name)) {
    return std::nullopt;
  }
  if (const auto time = parse_time(arguments[name].as_string())) {
    return time;
  }
  return invalid_field(name,
                       "must be a date or a time, such as 2030-01-31 or 2030-01-31T09:30:00Z");
}

Result<std::optional<UnixMillis>> Call::expiry() const {
  TRY(const auto time, optional_time("expires_at"));
  if (time && *time <= system_clock().now()) {
    return invalid_field("expires_at", "must be in the future");
  }
  return time;
}

Result<TimeSpan> Call::time_span() const {
  TRY(const auto from, optional_time("from"));
  TRY(auto to, optional_time("to"));
  if (to && arguments["to"].as_string().size() == kDateLength) {
    *to += kDay;
  }
  if (to && *to <= from.value_or(0)) {
    return invalid_field("to", "must not be before `from`");
  }
  return TimeSpan{from.value_or(0), to};
}

Result<Tags> Call::tags() const {
  if (!arguments["tags"].is_object()) {
    TRY(const std::string text, fields().text("tags"));
    return Tags::parse(text, "tags");
  }
  Tags tags;
  for (const auto& [name, value] : arguments["tags"].members()) {
    TRY_OK(tags.set(name, value.as_string(), "tags"));
  }
  return tags;
}

Status Call::read_cap(std::optional<NanoCredits>& cap, std::string& period,
                      const std::string& prefix) const {
  const std::string cap_name = prefix + "spending_cap";
  const std::string period_name = prefix + "cap_period";
  TRY(period, fields().text(period_name, period));
  if (mentions(cap_name)) {
    TRY(cap, optional_amount(cap_name));
  } else if (arguments.has(period_name) && !cap) {
    return invalid_field(cap_name, "is required with `" + period_name + "`");
  }
  return {};
}

Status Call::set_from_text(const Parameter& parameter, std::string text) {
  if (parameter.use == Parameter::Use::kClearable && text == "none") {
    arguments.set(parameter.name, nullptr);
    return {};
  }
  TRY(arguments.slot(parameter.name), typed_value(parameter, std::move(text)));
  return {};
}

Parameters Operation::all_parameters() const {
  Parameters all = parameters;
  if (is_paged) {
    all.push_back({"limit", "Rows on a page (default: 100)", Parameter::Type::kInteger});
    all.push_back({"after", "Where the page before ended"});
  }
  return all;
}

Operations all_operations() {
  Operations all;
  for (const auto list : {account_operations, key_operations, credit_operations, report_operations,
                          member_operations, payment_operations, request_operations}) {
    for (Operation& operation : list()) {
      all.push_back(std::move(operation));
    }
  }
  return all;
}

std::string cell_text(const Json& value) {
  return value.is_string() || value.is_null() ? value.as_string() : value.dump();
}

Json optional_text_json(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json optional_amount_json(std::optional<NanoCredits> amount) {
  return amount ? Json(format_credits(*amount)) : Json();
}

Json optional_time_json(std::optional<UnixMillis> time) {
  return time ? Json(format_time(*time)) : Json();
}

}  // namespace sandgate::accounts
