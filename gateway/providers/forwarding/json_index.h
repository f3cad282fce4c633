// Where the values of a JSON text lie, found in one pass by simdjson. No value is copied or
// decoded until it is asked for, and each can be passed on exactly as it was written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"

namespace sandgate::forwarding {

// One value. Those inside it follow it directly, in the order of the text.
struct JsonSpan {
  enum class Type : std::uint8_t { kNull, kTrue, kFalse, kNumber, kString, kArray, kObject };

  std::string_view raw;
  std::string_view key;          // Decoded. Empty unless the value is a member of an object.
  std::uint32_t key_offset = 0;  // How far the key's opening quote lies before `raw`.
  std::uint32_t spans = 1;       // Itself, and all that are inside it.
  std::uint32_t text_bytes = 0;  // Of a string, once it is decoded.
  Type type = Type::kNull;
};

// Reading never fails: a missing member is null, and a value of another type gives the fallback.
// It is valid until its index reads another text.
class JsonView {
 public:
  class Iterator {
   public:
    explicit Iterator(const JsonSpan* span) : span_(span) {}
    JsonView operator*() const { return JsonView(span_); }
    void operator++() { span_ += span_->spans; }
    bool operator==(const Iterator&) const = default;

   private:
    const JsonSpan* span_;
  };

  JsonView() = default;
  explicit JsonView(const JsonSpan* span) : span_(span) {}

  [[nodiscard]] bool exists() const { return span_ != &kMissing; }
  [[nodiscard]] bool is_null() const { return span_->type == Type::kNull; }
  [[nodiscard]] bool is_true() const { return span_->type == Type::kTrue; }
  [[nodiscard]] bool is_false() const { return span_->type == Type::kFalse; }
  [[nodiscard]] bool is_number() const { return span_->type == Type::kNumber; }
  [[nodiscard]] bool is_string() const { return span_->type == Type::kString; }
  [[nodiscard]] bool is_array() const { return span_->type == Type::kArray; }
  [[nodiscard]] bool is_object() const { return span_->type == Type::kObject; }

  [[nodiscard]] std::string_view raw() const { return span_->raw; }
  [[nodiscard]] std::string_view key() const { return span_->key; }
  [[nodiscard]] const JsonSpan* span() const { return span_; }

  // These compare and give a string as it is once decoded.
  [[nodiscard]] bool is(std::string_view word) const;
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> words) const;
  [[nodiscard]] std::string text() const;
  void append_text(std::string& out) const;
  [[nodiscard]] std::int64_t text_bytes() const { return span_->text_bytes; }
  [[nodiscard]] std::optional<std::int64_t> integer() const;

  JsonView operator[](std::string_view key) const;
  // True if the member is there and is not null.
  [[nodiscard]] bool has(std::string_view key) const { return !(*this)[key].is_null(); }

  // The items of an array, or the members of an object.
  [[nodiscard]] Iterator begin() const { return Iterator(span_ + 1); }
  [[nodiscard]] Iterator end() const { return Iterator(span_ + span_->spans); }
  [[nodiscard]] bool is_empty() const { return span_->spans == 1; }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] JsonView front() const { return is_empty() ? JsonView() : *begin(); }
  [[nodiscard]] JsonView back() const;

 private:
  using Type = JsonSpan::Type;
  static constexpr JsonSpan kMissing{};

  const JsonSpan* span_ = &kMissing;
};

// The reason of the error for a key that an object has twice, however it is spelled.
constexpr std::string_view kDuplicateKey = "duplicate_key";

class JsonIndex {
 public:
  // A request is held to limits, and may have no key twice: two parsers would disagree about it.
  enum class Source : std::uint8_t { kRequest, kReply };

  JsonIndex();
  JsonIndex(JsonIndex&&) noexcept;
  JsonIndex& operator=(JsonIndex&&) noexcept;
  ~JsonIndex();

  // Reads an object. It gives `text` some spare capacity, and points into it from then on, also
  // after the string is moved.
  Result<JsonView> read(std::string& text, Source source);
  static std::int64_t most_bytes_for_request(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandgate::forwarding
