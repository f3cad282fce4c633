#include "gateway/providers/forwarding/json_edits.h"

#include "common/json.h"

namespace sandgate::forwarding {

void JsonEdits::set(JsonView object, std::string_view key, std::string json) {
  if (const JsonView member = object[key]; member.exists()) {
    replace(member, std::move(json));
  } else if (object.is_object()) {
    auto& additions = edits_[object.span()].additions;
    std::erase_if(additions, [key](const auto& addition) { return addition.first == key; });
    additions.emplace_back(key, std::move(json));
  }
}

void JsonEdits::append(JsonView array, std::string json) {
  if (array.is_array()) {
    edits_[array.span()].additions.emplace_back("", std::move(json));
  }
}

void JsonEdits::replace(JsonView value, std::string json) {
  if (value.exists()) {
    edits_[value.span()] = {.is_replaced = true, .replacement = std::move(json)};
  }
}

std::string JsonEdits::apply(JsonView value) const {
  constexpr std::size_t kUsualGrowth = 512;
  std::string out;
  out.reserve(value.raw().size() + kUsualGrowth);
  write(value, out);
  return out;
}

void JsonEdits::write(JsonView value, std::string& out) const {
  const auto first = edits_.lower_bound(value.span());
  if (first == edits_.end() || first->first >= value.span() + value.span()->spans) {
    out += value.raw();
    return;
  }
  const Edit* own = first->first == value.span() ? &first->second : nullptr;
  if (own != nullptr && own->is_replaced) {
    out += own->replacement;
    return;
  }
  out += value.raw().front();
  std::string_view separator;
  for (const JsonView child : value) {
    const auto edit = edits_.find(child.span());
    if (edit == edits_.end() || !edit->second.is_replaced || !edit->second.replacement.empty()) {
      out += std::exchange(separator, ",");
      out.append(child.raw().data() - child.span()->key_offset, child.span()->key_offset);
      write(child, out);
    }
  }
  if (own != nullptr) {
    for (const auto& [key, json] : own->additions) {
      out += std::exchange(separator, ",");
      out += value.is_object() ? json_string(key) + ':' : "";
      out += json;
    }
  }
  out += value.raw().back();
}

std::string json_string(std::string_view text) { return Json(text).dump(); }

}  // namespace sandgate::forwarding
