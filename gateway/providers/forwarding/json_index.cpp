#include "gateway/providers/forwarding/json_index.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <forward_list>
#include <vector>

#include "common/json.h"
#include "common/text.h"

namespace sandgate::forwarding {
namespace {

namespace ondemand = simdjson::ondemand;
using SpanType = JsonSpan::Type;

constexpr std::size_t kMaxRequestValues = 500'000;
constexpr std::string_view kJsonSpace = " \t\r\n";
constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapeMeanings = "\"\\/\b\f\n\r\t";
constexpr std::size_t kUnicodeEscapeBytes = 6;

std::string_view inside_quotes(std::string_view raw) { return raw.substr(1, raw.size() - 2); }

std::string_view without_trailing_space(std::string_view token) {
  return token.substr(0, token.find_last_not_of(kJsonSpace) + 1);
}

// Takes from the front of `text` the blocks whose only escapes are those that fill source code, and
// counts them. The compiler turns a block of a fixed size into vector instructions.
std::size_t skip_usual_escapes(std::string_view& text) {
  constexpr std::size_t kBlock = 64;
  std::size_t escapes = 0;
  for (; text.size() > kBlock; text.remove_prefix(kBlock)) {
    std::uint8_t all = 0;
    std::uint8_t usual = 0;
    for (std::size_t at = 0; at < kBlock; ++at) {
      const auto flag = [](bool holds) { return static_cast<std::uint8_t>(holds); };
      const std::uint8_t is_escape = flag(text[at] == '\\');
      const char letter = text[at + 1];
      all += is_escape;
      usual += is_escape & (flag(letter == 'n') | flag(letter == '"') | flag(letter == 't'));
    }
    if (usual != all) {
      break;
    }
    escapes += all;
  }
  return escapes;
}

// Nothing if an escape is broken. simdjson checks only those of the strings that it decodes.
std::optional<std::size_t> decoded_size(std::string_view text) {
  std::size_t size = text.size();
  size -= skip_usual_escapes(text);
  for (std::size_t at = text.find('\\'); at != std::string_view::npos;
       at = text.find('\\', at + 2)) {
    const std::string_view escape = text.substr(at, kUnicodeEscapeBytes);
    if (kEscapeLetters.contains(escape[1])) {
      --size;
      continue;
    }
    unsigned unit = 0;
    const char* digits = escape.data() + 2;
    if (escape[1] != 'u' || escape.size() != kUnicodeEscapeBytes ||
        std::from_chars(digits, digits + 4, unit, 16).ptr != digits + 4) {
      return std::nullopt;
    }
    const bool takes_two = unit < 0x800 || (unit >= 0xD800 && unit <= 0xDFFF);
    size -= kUnicodeEscapeBytes - (unit < 0x80 ? 1 : takes_two ? 2 : 3);
  }
  return size;
}

// `raw` is a string with its quotes, whose escapes are sound.
void append_decoded(std::string_view raw, std::string& out) {
  std::string_view text = inside_quotes(raw);
  if (text.contains("\\u")) {
    out += Json::parse(raw).value_or(Json()).as_string();
    return;
  }
  out.reserve(out.size() + text.size());
  for (std::size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\')) {
    out.append(text.substr(0, at)).push_back(kEscapeMeanings[kEscapeLetters.find(text[at + 1])]);
    text.remove_prefix(at + 2);
  }
  out += text;
}

// Each step returns false at a fault.
class Indexer {
 public:
  Indexer(std::string_view text, JsonIndex::Source source, std::vector<JsonSpan>& spans,
          std::forward_list<std::string>& decoded_keys)
      : text_(text),
        is_request_(source == JsonIndex::Source::kRequest),
        spans_(spans),
        decoded_keys_(decoded_keys) {}

  Status read(ondemand::parser& parser, std::size_t capacity) {
    ondemand::document document;
    ondemand::value root;
    // By itself, the parser of each open stream would make room for 1,024 levels.
    const bool has_room =
        parser.capacity() >= text_.size() || !parser.allocate(text_.size(), Json::kMaxDepth + 2);
    const bool is_read = has_room && trim(text_).starts_with('{') &&
                         !parser.iterate(text_.data(), text_.size(), capacity).get(document) &&
                         !document.get_value().get(root) && add(root, nullptr, 0) &&
                         spans_.front().raw.size() == trim(text_).size();
    if (duplicate_at_) {
      return fail(
          Code::kInvalid,
          fmt::format("The request body has a key twice in the object at byte {}.", *duplicate_at_),
          std::string(kDuplicateKey));
    }
    return is_read ? Status() : fail(Code::kInvalid, "not a valid JSON object", "invalid_json");
  }

 private:
  // `key` points behind the opening quote of a member's key.
  bool add(ondemand::value& value, const char* key, std::size_t depth) {
    ondemand::json_type type{};
    if (value.type().get(type) ||
        spans_.size() >= (is_request_ ? kMaxRequestValues : Json::kMaxValues)) {
      return false;
    }
    JsonSpan& span = spans_.emplace_back();
    span.raw = without_trailing_space(value.raw_json_token());
    if (key != nullptr && !name(span, key - 1)) {
      return false;
    }
    switch (type) {
      case ondemand::json_type::object:
        span.type = SpanType::kObject;
        return depth < Json::kMaxDepth && add_members(value, depth);
      case ondemand::json_type::array:
        span.type = SpanType::kArray;
        return depth < Json::kMaxDepth && add_items(value, depth);
      case ondemand::json_type::string: {
        const std::optional<std::size_t> size = decoded_size(inside_quotes(span.raw));
        span.type = SpanType::kString;
        span.text_bytes = static_cast<std::uint32_t>(size.value_or(0));
        return size && !value.get_raw_json_string().error();
      }
      case ondemand::json_type::number:
        span.type = SpanType::kNumber;
        return !value.get_double().error();
      case ondemand::json_type::boolean:
        span.type = span.raw == "true" ? SpanType::kTrue : SpanType::kFalse;
        return span.raw == "true" || span.raw == "false";
      case ondemand::json_type::null:
        return span.raw == "null";
    }
    return false;
  }

  bool name(JsonSpan& span, const char* quote) {
    const std::string_view up_to_value(quote, span.raw.data() - quote);
    const std::string_view raw = up_to_value.substr(0, up_to_value.rfind('"') + 1);
    span.key_offset = static_cast<std::uint32_t>(up_to_value.size());
    span.key = inside_quotes(raw);
    if (span.key.contains('\\')) {
      if (!decoded_size(span.key)) {
        return false;
      }
      append_decoded(raw, decoded_keys_.emplace_front());
      span.key = decoded_keys_.front();
    }
    return true;
  }

  bool add_members(ondemand::value& value, std::size_t depth) {
    const std::size_t own = spans_.size() - 1;
    std::size_t last = own;
    ondemand::object object;
    if (value.get_object().get(object)) {
      return false;
    }
    for (auto member : object) {
      ondemand::field field;
      last = spans_.size();
      if (std::move(member).get(field) || !add(field.value(), field.key().raw(), depth + 1)) {
        return false;
      }
    }
    return close(own, last) && (!is_request_ || has_unique_keys(spans_[own]));
  }

  bool add_items(ondemand::value& value, std::size_t depth) {
    const std::size_t own = spans_.size() - 1;
    std::size_t last = own;
    ondemand::array array;
    if (value.get_array().get(array)) {
      return false;
    }
    for (auto each : array) {
      ondemand::value item;
      last = spans_.size();
      if (std::move(each).get(item) || !add(item, nullptr, depth + 1)) {
        return false;
      }
    }
    return close(own, last);
  }

  // Extends a container from its opening bracket to the one that follows its last value.
  bool close(std::size_t own, std::size_t last) {
    const std::size_t begin = offset_of(spans_[own]);
    const std::size_t bracket =
        text_.find_first_not_of(kJsonSpace, offset_of(spans_[last]) + spans_[last].raw.size());
    spans_[own].raw = text_.substr(begin, bracket + 1 - begin);
    spans_[own].spans = static_cast<std::uint32_t>(spans_.size() - own);
    return bracket != std::string_view::npos;
  }

  bool has_unique_keys(const JsonSpan& object) {
    keys_.clear();
    for (const JsonView member : JsonView(&object)) {
      keys_.push_back(member.key());
    }
    std::ranges::sort(keys_);
    if (std::ranges::adjacent_find(keys_) != keys_.end()) {
      duplicate_at_ = offset_of(object);
    }
    return !duplicate_at_;
  }

  [[nodiscard]] std::size_t offset_of(const JsonSpan& span) const {
    return static_cast<std::size_t>(span.raw.data() - text_.data());
  }

  std::string_view text_;
  bool is_request_;
  std::vector<JsonSpan>& spans_;
  std::forward_list<std::string>& decoded_keys_;
  std::vector<std::string_view> keys_;
  std::optional<std::size_t> duplicate_at_;
};

}  // namespace

bool JsonView::is(std::string_view word) const {
  if (!is_string() || span_->text_bytes != word.size()) {
    return false;
  }
  return raw().size() == word.size() + 2 ? inside_quotes(raw()) == word : text() == word;
}

bool JsonView::is_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [this](std::string_view word) { return is(word); });
}

std::string JsonView::text() const {
  std::string decoded;
  append_text(decoded);
  return decoded;
}

void JsonView::append_text(std::string& out) const {
  if (is_string()) {
    append_decoded(raw(), out);
  }
}

std::optional<std::int64_t> JsonView::integer() const {
  return is_number() ? parse_int(raw()) : std::nullopt;
}

JsonView JsonView::operator[](std::string_view key) const {
  if (is_object()) {
    for (const JsonView member : *this) {
      if (member.key() == key) {
        return member;
      }
    }
  }
  return {};
}

std::size_t JsonView::size() const {
  std::size_t count = 0;
  for (Iterator each = begin(); each != end(); ++each) {
    ++count;
  }
  return count;
}

JsonView JsonView::back() const {
  JsonView last;
  for (const JsonView each : *this) {
    last = each;
  }
  return last;
}

struct JsonIndex::State {
  ondemand::parser parser;
  std::vector<JsonSpan> spans;
  std::forward_list<std::string> decoded_keys;
};

JsonIndex::JsonIndex() : state_(std::make_unique<State>()) {}
JsonIndex::JsonIndex(JsonIndex&&) noexcept = default;
JsonIndex& JsonIndex::operator=(JsonIndex&&) noexcept = default;
JsonIndex::~JsonIndex() = default;

Result<JsonView> JsonIndex::read(std::string& text, Source source) {
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  state_->spans.clear();
  state_->decoded_keys.clear();
  // A request is read once, so the parser's buffers are freed before the long wait for the model.
  ondemand::parser for_once;
  TRY_OK(Indexer(text, source, state_->spans, state_->decoded_keys)
             .read(source == Source::kRequest ? for_once : state_->parser, text.capacity()));
  return JsonView(state_->spans.data());
}

std::int64_t JsonIndex::most_bytes_for_request(std::string_view text) {
  // Each value but the first follows one of these. Those inside strings only loosen the bound.
  const auto opens_value = [](char byte) { return byte == ',' || byte == '[' || byte == '{'; };
  // The compiler turns a block of a fixed size into vector instructions.
  constexpr std::size_t kBlock = 128;
  std::size_t values = 0;
  for (; text.size() >= kBlock; text.remove_prefix(kBlock)) {
    std::uint8_t in_block = 0;
    for (std::size_t at = 0; at < kBlock; ++at) {
      in_block += opens_value(text[at]) ? 1 : 0;
    }
    values += in_block;
  }
  values += std::ranges::count_if(text, opens_value);
  // While the list grows, the old one and one of twice its size both exist.
  return static_cast<std::int64_t>(3 * sizeof(JsonSpan) * std::min(values + 1, kMaxRequestValues));
}

}  // namespace sandgate::forwarding
