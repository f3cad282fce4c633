// Listing and searching a user's conversations. They are encrypted, so a search reads them.
#pragma once

#include "gateway/web/conversation_store.h"

namespace sandgate::web {

struct SearchRequest {
  std::string user_id;
  std::string account_id;
  std::string project_id;  // Empty for all.
  std::string words;       // All must occur; none lists everything.
  std::string after;       // The `next` of the page before.
  int limit = 0;
};

// {data, has_more, next}. One call reads a bounded number of conversations, so a page of a search
// may be short and still have more behind it.
Result<Json> search_conversations(ConversationStore& store, const SearchRequest& request);

}  // namespace sandgate::web
