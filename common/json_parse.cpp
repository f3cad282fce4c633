#include <fmt/core.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/json_surrogates.h"

namespace sandgate {
namespace {

constexpr std::size_t kUsualMembers = 4;

// Receives nlohmann's SAX events and builds a Json from them.
class Builder {
 public:
  explicit Builder(std::size_t max_values) : max_values_(max_values) {}

  bool null() { return add(Json()); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    const bool fits = value <= std::numeric_limits<std::int64_t>::max();
    return add(fits ? Json(value) : Json::decimal(std::to_string(value)));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    Json::Object& members = open_.back()->edit_members();
    members.reserve(kUsualMembers);
    members.push_back({std::move(name), Json()});
    return true;
  }

  // The library's own message quotes the text, which may be a prompt.
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& /*cause*/) {
    problem_ = fmt::format("not valid JSON (at byte {})", position);
    return false;
  }

  Result<Json> take() {
    if (!problem_.empty()) {
      return fail(Code::kInvalid, problem_, "invalid_json");
    }
    return std::move(root_);
  }

 private:
  bool add(Json value) {
    if (++values_ > max_values_) {
      problem_ = fmt::format("JSON with more than {} values", max_values_);
      return false;
    }
    if (open_.empty()) {
      last_ = &root_;
    } else if (open_.back()->is_array()) {
      last_ = &open_.back()->edit_items().emplace_back();
    } else {
      last_ = &open_.back()->edit_members().back().value;
    }
    *last_ = std::move(value);
    return true;
  }

  bool open(Json container) {
    if (open_.size() >= Json::kMaxDepth) {
      problem_ = fmt::format("JSON nested deeper than {} levels", Json::kMaxDepth);
      return false;
    }
    if (!add(std::move(container))) {
      return false;
    }
    open_.push_back(last_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json root_;
  Json* last_ = nullptr;
  std::vector<Json*> open_;  // Stable: a container does not grow while one of its children is open.
  std::size_t values_ = 0;
  std::size_t max_values_;
  std::string problem_;
};

Result<Json> parse_strictly(std::string_view text, std::size_t max_values) {
  Builder builder(max_values);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.take();
}

}  // namespace

Result<Json> Json::parse(std::string_view text, std::size_t max_values) {
  Result<Json> parsed = parse_strictly(text, max_values);
  if (!parsed) {
    if (const std::optional<std::string> mended = mend_lone_surrogates(text)) {
      return parse_strictly(*mended, max_values);
    }
  }
  return parsed;
}

}  // namespace sandgate
