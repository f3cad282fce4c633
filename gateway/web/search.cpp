#include "gateway/web/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "common/unicode.h"

namespace sandgate::web {
namespace {

constexpr int kMaxReadPerSearch = 300;

bool has_all(std::string_view text, const std::string& words) {
  const std::string folded = fold_for_search(text);
  const std::vector<std::string_view> wanted = split(words, ' ');
  return std::all_of(wanted.begin(), wanted.end(),
                     [&](std::string_view word) { return folded.contains(word); });
}

Result<bool> matches(ConversationStore& store, const Conversation& conversation,
                     const std::string& account_id, const std::string& words) {
  if (has_all(conversation.title, words)) {
    return true;
  }
  TRY(const std::vector<Turn> turns, store.turns(conversation, account_id));
  std::vector<std::string> texts{conversation.title};
  for (const Turn& turn : turns) {
    texts.push_back(turn.prompt["text"].as_string());
    for (const Json& file : turn.prompt["attachments"].items()) {
      texts.push_back(file["path"].as_string());
    }
    for (const Json& part : turn.answer["parts"].items()) {
      if (part["type"].as_string() == "text") {
        texts.push_back(part["text"].as_string());
      }
      texts.insert(texts.end(),
                   {part["code"].as_string(), part["output"].as_string(),
                    part["result"]["stdout"].as_string(), part["result"]["stderr"].as_string()});
      for (const Json& file : part["result"]["files"].items()) {
        texts.push_back(file["path"].as_string());
      }
    }
  }
  return has_all(join(texts, "\n"), words);
}

std::string cursor_of(const Conversation& conversation) {
  return fmt::format("{}.{}", conversation.updated_at, conversation.id);
}

Result<std::optional<Conversation>> parse_cursor(const std::string& cursor) {
  if (cursor.empty()) {
    return std::nullopt;
  }
  const std::vector<std::string_view> pieces = split(cursor, '.');
  const auto time = parse_int(pieces.front());
  if (pieces.size() != 2 || !time) {
    return invalid_field("after", "must be the `next` of an earlier page");
  }
  return Conversation{.id = std::string(pieces.back()), .updated_at = *time};
}

}  // namespace

Result<Json> search_conversations(ConversationStore& store, const SearchRequest& request) {
  const std::string words = fold_for_search(trim(request.words));
  const int most_read = words.empty() ? request.limit : kMaxReadPerSearch;
  TRY(const auto last, parse_cursor(request.after));
  TRY(const auto candidates, store.list(request.user_id, request.project_id, last, most_read + 1));

  Json found = Json::array();
  std::size_t read = 0;
  const std::size_t readable = std::min(candidates.size(), static_cast<std::size_t>(most_read));
  for (; read < readable && std::ssize(found.items()) < request.limit; ++read) {
    TRY(const bool is_match, matches(store, candidates[read], request.account_id, words));
    if (is_match) {
      found.push(to_json(candidates[read]));
    }
  }
  const bool has_more = read < candidates.size();
  return Json::object({{"data", std::move(found)},
                       {"has_more", has_more},
                       {"next", has_more ? Json(cursor_of(candidates[read - 1])) : Json()}});
}

}  // namespace sandgate::web
