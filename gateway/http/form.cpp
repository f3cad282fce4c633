#include "gateway/http/form.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/http/budget.h"
#include "gateway/http/exchange.h"

namespace sandgate::http {
namespace {

constexpr std::string_view kFormType = "multipart/form-data";
constexpr std::string_view kFormLineEnd = "\r\n";
constexpr std::size_t kMaxPartHeadBytes = std::size_t{16} * 1024;
constexpr std::size_t kMaxBoundaryBytes = 200;
// A string takes up to twice its size as it grows, and a kept part is usually written out again.
constexpr std::int64_t kCopiesOfPart = 3;

// Browsers and the vendors' SDKs escape these three in a name, and no others.
constexpr std::array<std::pair<char, std::string_view>, 3> kNameEscapes{
    {{'"', "%22"}, {'\r', "%0D"}, {'\n', "%0A"}}};

Failure malformed_form(std::string_view problem) {
  return fail(Code::kInvalid, fmt::format("The multipart body {}", problem), "malformed_form");
}

bool is_form_type(std::string_view content_type) {
  return equals_ignoring_case(trim(content_type.substr(0, content_type.find(';'))), kFormType);
}

// Takes a quoted string, or else all up to the next semicolon, from the start of `rest`.
std::string take_parameter_value(std::string_view& rest) {
  if (!rest.starts_with('"')) {
    const std::string_view value = rest.substr(0, rest.find(';'));
    rest.remove_prefix(value.size());
    return std::string(trim(value));
  }
  std::string value;
  for (rest.remove_prefix(1); !rest.empty() && rest.front() != '"'; rest.remove_prefix(1)) {
    // Any other backslash is itself, as in a Windows path.
    if (rest.starts_with("\\\"") || rest.starts_with("\\\\")) {
      rest.remove_prefix(1);
    }
    value += rest.front();
  }
  return value;
}

// From a header value such as `form-data; name="a;b"`.
std::optional<std::string> header_parameter(std::string_view rest, std::string_view wanted) {
  for (std::size_t at = rest.find(';'); at != std::string_view::npos; at = rest.find(';')) {
    rest.remove_prefix(at + 1);
    const std::size_t end = rest.find_first_of("=;");
    if (end == std::string_view::npos || rest[end] == ';') {
      continue;
    }
    const bool is_wanted = equals_ignoring_case(trim(rest.substr(0, end)), wanted);
    rest = trim(rest.substr(end + 1));
    std::string value = take_parameter_value(rest);
    if (is_wanted) {
      return value;
    }
  }
  return std::nullopt;
}

std::string unescape_name(std::string name) {
  for (const auto& [character, escape] : kNameEscapes) {
    for (std::size_t at = name.find(escape); at != std::string::npos; at = name.find(escape, at)) {
      name.replace(at, escape.size(), 1, character);
    }
  }
  return repair_utf8(name);
}

std::string escape_name(std::string_view name) {
  std::string escaped;
  for (const char character : name) {
    const auto* escape =
        std::ranges::find(kNameEscapes, character, [](const auto& each) { return each.first; });
    if (escape != kNameEscapes.end()) {
      escaped += escape->second;
    } else {
      escaped.append(character == '\\' ? 2 : 1, character);
    }
  }
  return escaped;
}

std::optional<std::string> filename_of(std::string_view disposition) {
  // .NET sends a name that is not ASCII as utf-8''%C3%A9.txt.
  if (const std::optional<std::string> extended = header_parameter(disposition, "filename*")) {
    const std::string_view encoded = std::string_view(*extended).substr(extended->rfind('\'') + 1);
    if (const std::optional<std::string> decoded = percent_decode(encoded)) {
      return repair_utf8(*decoded);
    }
  }
  std::optional<std::string> name = header_parameter(disposition, "filename");
  return name ? std::optional(unescape_name(std::move(*name))) : std::nullopt;
}

Result<FormPart> parse_part_head(std::string_view head) {
  std::string_view disposition;
  std::string_view content_type;
  for (const std::string_view line : split(head, '\n')) {
    const std::size_t colon = line.find(':');
    if (equals_ignoring_case(line.substr(0, colon), "content-disposition")) {
      disposition = trim(line.substr(colon + 1));
    } else if (equals_ignoring_case(line.substr(0, colon), "content-type")) {
      content_type = trim(line.substr(colon + 1));
    }
  }
  std::optional<std::string> name = header_parameter(disposition, "name");
  if (!name) {
    return malformed_form("has a part without a name in its Content-Disposition");
  }
  if (std::ranges::any_of(content_type, [](char each) { return each < ' ' || each > '~'; })) {
    return malformed_form("has a part whose Content-Type is not printable ASCII");
  }
  return FormPart{.name = unescape_name(std::move(*name)),
                  .filename = filename_of(disposition),
                  .content_type = std::string(content_type)};
}

}  // namespace

const FormPart* Form::find(std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &FormPart::name);
  return found == parts.end() ? nullptr : &*found;
}

std::string_view Form::text(std::string_view name) const {
  const FormPart* part = find(name);
  return part == nullptr ? std::string_view() : part->content;
}

Result<FormParser> FormParser::start(std::string_view content_type, PartOpener open_part,
                                     std::function<Status(std::size_t)> reserve) {
  const std::string boundary = header_parameter(content_type, "boundary").value_or("");
  if (!is_form_type(content_type) || boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    return fail(Code::kInvalid,
                "This route takes a body of type multipart/form-data, with a boundary",
                "malformed_form");
  }
  FormParser parser;
  parser.open_part_ = std::move(open_part);
  parser.reserve_ = std::move(reserve);
  parser.delimiter_ = fmt::format("{}--{}", kFormLineEnd, boundary);
  parser.sink_ = [](std::string_view /*preamble*/) { return Status(); };
  return parser;
}

Status FormParser::feed(std::string_view bytes) {
  unread_ += bytes;
  std::string_view rest = unread_;
  for (bool goes_on = true; goes_on && place_ != Place::kEnd;) {
    TRY(goes_on, place_ == Place::kContent ? take_content(rest)
                 : place_ == Place::kHead  ? take_head(rest)
                                           : take_boundary_end(rest));
  }
  unread_.erase(0, unread_.size() - (place_ == Place::kEnd ? 0 : rest.size()));
  return {};
}

Result<bool> FormParser::take_content(std::string_view& rest) {
  const std::size_t end = rest.find(delimiter_);
  const bool ends = end != std::string_view::npos;
  // The last bytes may be the start of a delimiter.
  const std::size_t sure = ends ? end : rest.size() - std::min(rest.size(), delimiter_.size());
  if (sure > 0 && sink_) {
    TRY_OK(sink_(rest.substr(0, sure)));
  } else if (sure > 0) {
    TRY_OK(reserve_(sure));
    form_.parts.back().content += rest.substr(0, sure);
  }
  rest.remove_prefix(sure);
  if (ends) {
    rest.remove_prefix(delimiter_.size());
    place_ = Place::kAfterBoundary;
  }
  return ends;
}

Result<bool> FormParser::take_boundary_end(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  if (rest.size() < kFormLineEnd.size()) {
    return false;
  }
  if (!rest.starts_with("--") && !rest.starts_with(kFormLineEnd)) {
    return malformed_form("has its boundary inside a part");
  }
  place_ = rest.starts_with("--") ? Place::kEnd : Place::kHead;
  return true;
}

Result<bool> FormParser::take_head(std::string_view& rest) {
  constexpr std::string_view kHeadEnd = "\r\n\r\n";
  const std::size_t end = rest.substr(0, kMaxPartHeadBytes).find(kHeadEnd);
  if (end == std::string_view::npos) {
    if (rest.size() >= kMaxPartHeadBytes) {
      return malformed_form("has a part whose headers take more than 16 KB");
    }
    return false;
  }
  if (form_.parts.size() == max_parts_) {
    return malformed_form(fmt::format("has more than {} parts", max_parts_));
  }
  TRY_OK(reserve_(end));
  TRY(FormPart part, parse_part_head(rest.substr(0, end)));
  TRY(sink_, open_part_ ? open_part_(part) : Result<PartSink>());
  form_.parts.push_back(std::move(part));
  rest.remove_prefix(end + kHeadEnd.size());
  place_ = Place::kContent;
  return true;
}

Result<Form> FormParser::finish() {
  if (place_ != Place::kEnd) {
    return malformed_form("ends before its closing boundary");
  }
  return std::move(form_);
}

bool has_form(const Exchange& exchange) { return is_form_type(exchange.header("Content-Type")); }

Result<Form> read_form(Exchange& exchange, PartOpener open_part, std::size_t max_parts) {
  const auto reserve = [&exchange](std::size_t bytes) {
    return exchange.memory().grow(static_cast<std::int64_t>(bytes) * kCopiesOfPart);
  };
  TRY(FormParser parser,
      FormParser::start(exchange.header("Content-Type"), std::move(open_part), reserve));
  parser.limit_parts(max_parts);
  TRY_OK(exchange.stream_body([&parser](std::string_view bytes) { return parser.feed(bytes); }));
  return parser.finish();
}

WrittenForm write_form(const Form& form) {
  const std::string boundary = random_token(32);  // Random, so that no content can hold it.
  WrittenForm written{.content_type = fmt::format("{}; boundary={}", kFormType, boundary)};
  for (const FormPart& part : form.parts) {
    written.body += fmt::format("--{}\r\nContent-Disposition: form-data; name=\"{}\"", boundary,
                                escape_name(part.name));
    if (part.filename) {
      written.body += fmt::format("; filename=\"{}\"", escape_name(*part.filename));
    }
    if (!part.content_type.empty()) {
      written.body += fmt::format("\r\nContent-Type: {}", part.content_type);
    }
    written.body.append("\r\n\r\n").append(part.content).append(kFormLineEnd);
  }
  written.body += fmt::format("--{}--\r\n", boundary);
  return written;
}

}  // namespace sandgate::http
