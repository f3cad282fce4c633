// Bodies of type multipart/form-data (RFC 7578).
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace sandgate::http {

class Exchange;

struct FormPart {
  std::string name;
  std::optional<std::string>
      filename;              // Valid UTF-8, but the client's word: never use it as a path.
  std::string content_type;  // May be empty.
  std::string content;       // Empty if it went to a sink.
};

struct Form {
  // The first part of that name, or null.
  [[nodiscard]] const FormPart* find(std::string_view name) const;
  // Its content, or nothing.
  [[nodiscard]] std::string_view text(std::string_view name) const;

  std::vector<FormPart> parts;  // In the order in which they were sent.
};

using PartSink = std::function<Status(std::string_view bytes)>;
// Called as each part begins, with its content still empty. A part for which it gives an empty sink
// is kept in memory. The other fields may come before or after a file.
using PartOpener = std::function<Result<PartSink>(const FormPart& part)>;

constexpr std::size_t kUsualMaxParts = 256;

// Takes a body in pieces that are split anywhere. Fails with kInvalid on a malformed body, on too
// many parts, and on a part whose head has more than 16 KB.
class FormParser {
 public:
  // `reserve` is asked before that many more bytes are kept in memory.
  static Result<FormParser> start(std::string_view content_type, PartOpener open_part,
                                  std::function<Status(std::size_t)> reserve);
  void limit_parts(std::size_t count) { max_parts_ = count; }
  Status feed(std::string_view bytes);
  // Fails if the body was cut off, so a sink's bytes count only once this has succeeded.
  Result<Form> finish();

 private:
  enum class Place : std::uint8_t { kContent, kAfterBoundary, kHead, kEnd };

  FormParser() = default;
  // Each takes what it can from `rest`, and gives false if it needs more bytes to go on.
  Result<bool> take_content(std::string_view& rest);
  Result<bool> take_boundary_end(std::string_view& rest);
  Result<bool> take_head(std::string_view& rest);

  PartOpener open_part_;
  std::function<Status(std::size_t)> reserve_;
  std::string delimiter_;
  std::string unread_ = "\r\n";  // So that the first boundary looks like the others.
  Place place_ = Place::kContent;
  std::size_t max_parts_ = kUsualMaxParts;
  PartSink sink_;
  Form form_;
};

bool has_form(const Exchange& exchange);
// Reads the request's body, up to the route's limit. What is kept counts in the memory budget.
Result<Form> read_form(Exchange& exchange, PartOpener open_part = {},
                       std::size_t max_parts = kUsualMaxParts);

struct WrittenForm {
  std::string content_type;
  std::string body;
};

WrittenForm write_form(const Form& form);

}  // namespace sandgate::http
