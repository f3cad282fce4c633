#include "gateway/api/containers/lists.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "common/text.h"
#include "gateway/http/budget.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kPagePrefix = "page_";
constexpr std::int64_t kMemoryPerItem = 2048;

}  // namespace

Result<execution::PageQuery> read_page_query(http::Exchange& exchange, PageSizes sizes) {
  const std::string limit = exchange.query("limit");
  const std::string order = exchange.query("order");
  const std::string page = exchange.query("page");
  execution::PageQuery query{.after = exchange.query("after"),
                             .limit = limit.empty() ? sizes.usual : parse_int(limit).value_or(0),
                             .is_oldest_first = order == "asc"};
  if (query.limit < 1 || query.limit > sizes.most) {
    return invalid_field("limit", fmt::format("must be a number from 1 to {}", sizes.most));
  }
  if (!order.empty() && order != "asc" && order != "desc") {
    return invalid_field("order", "must be asc or desc");
  }
  if (!exchange.query("before_id").empty()) {
    return invalid_field("before_id", "is not supported: page forward with `page`");
  }
  if (page.starts_with(kPagePrefix)) {
    query.after = page.substr(kPagePrefix.size());
  } else if (!page.empty()) {
    return invalid_field("page", "must be the `next_page` of an earlier list");
  } else if (query.after.empty()) {
    query.after = exchange.query("after_id");
  }
  if (!std::ranges::all_of(query.after, [](char c) { return c > ' ' && c <= '~'; })) {
    return invalid_field("after", "must be an id from an earlier list");
  }
  TRY_OK(exchange.memory().grow(query.limit * kMemoryPerItem));
  return query;
}

Json vendor_list(Json items, bool has_more) {
  const Json first = items.size() == 0 ? Json() : items.at(0)["id"];
  const Json last = items.size() == 0 ? Json() : items.items().back()["id"];
  return Json::object(
      {{"object", "list"},
       {"data", std::move(items)},
       {"first_id", first},
       {"last_id", last},
       {"has_more", has_more},
       {"next_page", has_more ? Json(std::string(kPagePrefix) + last.as_string()) : Json()}});
}

}  // namespace sandgate::api
