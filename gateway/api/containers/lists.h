// The paging of the vendors' lists.
#pragma once

#include <cstdint>
#include <utility>

#include "gateway/execution/files/page.h"
#include "gateway/http/exchange.h"

namespace sandgate::api {

struct PageSizes {
  std::int64_t usual = 0;
  std::int64_t most = 0;
};

// Reads `limit`, `order` and either vendor's cursor, and holds memory for the page.
Result<execution::PageQuery> read_page_query(http::Exchange& exchange, PageSizes sizes);
// One list serves both vendors' SDKs. Each item has an `id`.
Json vendor_list(Json items, bool has_more);

template <typename Item, typename ToJson>
void send_page(http::Exchange& exchange, const execution::Page<Item>& page, const ToJson& to_json) {
  Json items = Json::array();
  for (const Item& item : page.items) {
    items.push(to_json(item));
  }
  exchange.send_json(vendor_list(std::move(items), page.has_more));
}

}  // namespace sandgate::api
