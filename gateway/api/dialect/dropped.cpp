// The names of the fields that a request has and its translation lacks.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/text.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxDroppedNames = 32;
constexpr std::size_t kMaxDroppedNameBytes = 64;
constexpr std::string_view kMoreDropped = "...";

bool says_nothing(const Json& value) {
  return value.is_null() || (value.is_array() && value.size() == 0) ||
         (value.is_string() && value.as_string().empty());
}

class UnreadFinder {
 public:
  UnreadFinder(JsonReads reads, std::vector<std::string>& dropped)
      : reads_(std::move(reads)), dropped_(dropped) {
    std::ranges::sort(reads_.taken);
    std::ranges::sort(reads_.entered);
  }

  // `kind` is the path without its indexes.
  void visit_members(const Json& object, const std::string& path, const std::string& kind) {
    for (const JsonMember& member : object.members()) {
      if (dropped_.size() > kMaxDroppedNames) {
        return;
      }
      if (!says_nothing(member.value) && !std::ranges::binary_search(reads_.taken, &member.value)) {
        const std::string_view key = utf8_head(member.key, kMaxDroppedNameBytes);
        visit(member.value, fmt::format("{}{}", path, key), fmt::format("{}{}.", kind, key));
      }
    }
  }

 private:
  void visit(const Json& value, const std::string& path, const std::string& kind) {
    if (!std::ranges::binary_search(reads_.entered, &value)) {
      if (kinds_.insert(kind).second) {
        note_dropped(path, dropped_);
      }
      return;
    }
    visit_members(value, path + '.', kind);
    for (std::size_t index = 0; index < value.items().size(); ++index) {
      if (!std::ranges::binary_search(reads_.taken, &value.at(index))) {
        visit(value.at(index), fmt::format("{}[{}]", path, index), kind);
      }
    }
  }

  JsonReads reads_;
  std::vector<std::string>& dropped_;
  std::set<std::string> kinds_;
};

}  // namespace

void note_dropped(std::string_view name, std::vector<std::string>& dropped) {
  const std::string_view shown =
      dropped.size() < kMaxDroppedNames ? utf8_head(name, kMaxDroppedNameBytes) : kMoreDropped;
  if (std::ranges::find(dropped, shown) == dropped.end()) {
    dropped.emplace_back(shown);
  }
}

void note_unknown(const JsonFields& object, Names known, std::vector<std::string>& dropped) {
  for (const JsonMember& member : object.json().members()) {
    if (!member.value.is_null() && !is_one_of(member.key, known)) {
      note_dropped(object.path_of(member.key), dropped);
    }
  }
}

void note_unread(const Json& body, JsonReads reads, std::vector<std::string>& dropped) {
  UnreadFinder(std::move(reads), dropped).visit_members(body, "", "");
}

}  // namespace sandgate::api
