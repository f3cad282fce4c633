// Checked access to a JSON object that a client sent. Every error names the field.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace sandgate {

// What a parser did with the values of one document, so that the rest can be named.
struct JsonReads {
  std::vector<const Json*> taken;    // With all that is in them.
  std::vector<const Json*> entered;  // Objects and lists that are read member by member.
};

// A view: the Json must outlive it. A null member counts as absent.
class JsonFields {
 public:
  // `path` locates the object in the request, such as "messages[2]"; empty for the body itself.
  // `reads`, if given, must outlive this view and those that come from it.
  static Result<JsonFields> of(const Json& object, std::string path = {},
                               JsonReads* reads = nullptr);

  // For a look ahead. Unlike all other access, it does not count as reading.
  [[nodiscard]] const Json& json() const { return *object_; }
  // A member as it is, whatever its type.
  [[nodiscard]] const Json& take(std::string_view key) const;
  // For members that say nothing which the parser needs, or has not read elsewhere.
  void skip(std::initializer_list<std::string_view> keys) const;
  // The whole object, for one that is passed on as it is.
  [[nodiscard]] const Json& take_all() const;
  [[nodiscard]] std::string path_of(std::string_view key) const;

  [[nodiscard]] Result<std::string> required_text(std::string_view key) const;
  [[nodiscard]] Result<std::string> text(std::string_view key, std::string fallback = {}) const;
  [[nodiscard]] Result<std::optional<bool>> flag(std::string_view key) const;
  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view key, std::int64_t min,
                                                            std::int64_t max) const;
  [[nodiscard]] Result<std::optional<double>> number(std::string_view key, double min,
                                                     double max) const;
  // These three give an empty list or object when the member is absent.
  [[nodiscard]] Result<std::vector<std::string>> texts(std::string_view key) const;
  [[nodiscard]] Result<JsonFields> object(std::string_view key) const;
  [[nodiscard]] Result<std::vector<JsonFields>> objects(std::string_view key) const;

  // Refuses other members, so that a misspelt limit is not silently ignored.
  [[nodiscard]] Status allow_only(std::initializer_list<std::string_view> keys) const;

 private:
  JsonFields(const Json& object, std::string path, JsonReads* reads)
      : object_(&object), path_(std::move(path)), reads_(reads) {}

  const Json* object_;
  std::string path_;
  JsonReads* reads_;
};

}  // namespace sandgate
