// Stored responses on the forwarded path. The provider stores nothing, so a request's references
// are replaced here by the caller's own items, exactly as they were written.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "gateway/api/responses/response_store.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::api {

// Looks up the output items that a request names by id.
class StoredItems {
 public:
  StoredItems(ResponseStore& store, const std::string& user_id, http::MemoryShare& memory)
      : store_(store), user_id_(user_id), memory_(memory) {}

  // As JSON text. Another user's item is kNotFound.
  Result<std::string> take(const std::string& item_id);

 private:
  ResponseStore& store_;
  const std::string& user_id_;
  http::MemoryShare& memory_;
  std::map<std::string, std::string> items_;
  std::size_t bytes_ = 0;
};

// The request's list of items, with the stored ones in the place of its references. An item that
// lacks its content and is not stored stays, and is left out when the request is forwarded.
Result<RawItems> resolve_input(const forwarding::NativeRequest& request, StoredItems stored);
// Whether resolve_input() would read the store.
bool names_stored_items(const forwarding::NativeRequest& request);
RawItems input_of(const forwarding::NativeRequest& request);
std::string body_with_input(const forwarding::NativeRequest& request, const RawItems& input);
void append_items(RawItems& items, std::string_view more);

// Completes a record from the response that its client gets. False if that has no usable id.
bool fill_from_response(std::string response, NewResponse& record);

}  // namespace sandgate::api
