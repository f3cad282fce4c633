#include "gateway/api/responses/raw_items.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "gateway/providers/forwarding/json_edits.h"

namespace sandgate::api {
namespace {

using forwarding::JsonIndex;
using forwarding::JsonView;

constexpr std::int64_t kLongestStoredId = 256;

bool is_storable_id(JsonView id) {
  return id.text_bytes() > 0 && id.text_bytes() <= kLongestStoredId && !id.raw().contains('\\');
}

bool needs_lookup(JsonView item) {
  return forwarding::is_item_reference(item) ||
         (forwarding::is_item_stub(item) && is_storable_id(item["id"]));
}

}  // namespace

Result<std::string> StoredItems::take(const std::string& item_id) {
  if (!items_.contains(item_id)) {
    TRY(const std::string response_id, store_.response_of_item(user_id_, item_id));
    TRY(std::string body, store_.body(user_id_, response_id, memory_));
    // References are short, so without a limit a small request could grow without bound.
    bytes_ += body.size();
    if (bytes_ > ResponseStore::kMaxThreadBytes) {
      return fail(Code::kTooLarge, "The referenced responses are larger than 64 MiB.");
    }
    JsonIndex index;
    TRY(const JsonView response, index.read(body, JsonIndex::Source::kReply));
    for (const JsonView item : response["output"]) {
      items_[item["id"].text()] = item.raw();
    }
  }
  auto item = items_.extract(item_id);
  if (item.empty()) {
    return fail(Code::kNotFound, "The stored response has no item with this id.");
  }
  return std::move(item.mapped());
}

bool names_stored_items(const forwarding::NativeRequest& request) {
  for (const JsonView item : request.turns()) {
    if (needs_lookup(item)) {
      return true;
    }
  }
  return false;
}

Result<RawItems> resolve_input(const forwarding::NativeRequest& request, StoredItems stored) {
  RawItems items;
  std::size_t position = 0;
  for (const JsonView item : request.turns()) {
    Result<std::string> found =
        needs_lookup(item) ? stored.take(item["id"].text()) : std::string(item.raw());
    if (!found && (forwarding::is_item_reference(item) || found.error().code != Code::kNotFound)) {
      found.error().field = fmt::format("input[{}].id", position);
      return Failure(found.error());
    }
    append_items(items, found ? std::string_view(*found) : item.raw());
    ++position;
  }
  return items;
}

RawItems input_of(const forwarding::NativeRequest& request) {
  const JsonView input = request.turns();
  if (input.is_string()) {
    return fmt::format(R"({{"role":"user","content":{}}})", input.raw());
  }
  return input.is_empty() ? "" : RawItems(input.raw().substr(1, input.raw().size() - 2));
}

std::string body_with_input(const forwarding::NativeRequest& request, const RawItems& input) {
  forwarding::JsonEdits edits;
  edits.set(request.root, "input", "[" + input + "]");
  return edits.apply(request.root);
}

void append_items(RawItems& items, std::string_view more) {
  items += items.empty() || more.empty() ? "" : ",";
  items += more;
}

bool fill_from_response(std::string response, NewResponse& record) {
  record.body = std::move(response);
  JsonIndex index;
  const JsonView root = index.read(record.body, JsonIndex::Source::kReply).value_or(JsonView());
  record.id = root["id"].text();
  for (const JsonView item : root["output"]) {
    append_items(*record.turn.items, item.raw());
    if (is_storable_id(item["id"])) {
      record.item_ids.push_back(item["id"].text());
    }
  }
  return is_storable_id(root["id"]);
}

}  // namespace sandgate::api
