#include "gateway/execution/egress/substitution.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/json.h"
#include "common/text.h"

namespace sandgate::egress {
namespace {

// A body full of placeholders must not grow without bound.
constexpr int kMaxReplacements = 16;

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text,
                             [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

bool is_header_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return c > ' ' && c < 0x7F; });
}

bool replace_in(std::string& text, std::string_view old, std::string_view replacement) {
  int count = 0;
  for (std::size_t at = text.find(old); at != std::string::npos && count < kMaxReplacements;
       at = text.find(old, at + replacement.size()), ++count) {
    text.replace(at, old.size(), replacement);
  }
  return count > 0;
}

// A quote after a backslash is within a longer text.
bool replace_json_string(std::string& body, const std::string& old, std::string_view value) {
  const std::string quoted = '"' + old + '"';
  const std::string replacement = Json(value).dump();
  int count = 0;
  for (std::size_t at = body.find(quoted); at != std::string::npos && count < kMaxReplacements;
       at = body.find(quoted, at + 1)) {
    if (at == 0 || body[at - 1] != '\\') {
      body.replace(at, quoted.size(), replacement);
      at += replacement.size() - 1;
      ++count;
    }
  }
  return count > 0;
}

// A part that is a file stays as it is.
bool replace_form_field(std::string& body, const std::string& old, std::string_view value) {
  constexpr std::string_view kEndOfPartHead = "\r\n\r\n";
  const std::size_t at = body.find(fmt::format("{}{}\r\n--", kEndOfPartHead, old));
  const std::size_t head = body.rfind("\r\n--", at) + 1;  // 0 for the first part.
  if (at == std::string::npos ||
      std::string_view(body).substr(head, at - head).contains("filename")) {
    return false;
  }
  body.replace(at + kEndOfPartHead.size(), old.size(), value);
  return true;
}

bool replace_in_credentials(std::string& header, const executor::BoundSecret& secret) {
  constexpr std::string_view kScheme = "Basic ";
  if (!equals_ignoring_case(std::string_view(header).substr(0, kScheme.size()), kScheme)) {
    return false;
  }
  std::optional<std::string> plain =
      from_base64(trim(std::string_view(header).substr(kScheme.size())));
  if (!plain || !replace_in(*plain, secret.placeholder, trim(secret.value))) {
    return false;
  }
  header = std::string(kScheme) + to_base64(*plain);
  return true;
}

}  // namespace

void MessageHead::remove(std::string_view name) {
  std::erase_if(fields.headers,
                [name](const auto& header) { return equals_ignoring_case(header.name, name); });
}

void MessageHead::add(std::string name, std::string value) {
  fields.headers.push_back({std::move(name), std::move(value)});
}

std::string MessageHead::text() const {
  std::string text = first_line + "\r\n";
  for (const auto& [name, value] : fields.headers) {
    text.append(name).append(": ").append(value).append("\r\n");
  }
  return text + "\r\n";
}

Result<MessageHead> parse_message_head(std::string_view text) {
  const Failure malformed = fail(Code::kInvalid, "a message is not HTTP/1.1");
  MessageHead head;
  for (std::size_t end = text.find("\r\n"); end != 0; end = text.find("\r\n")) {
    const std::string_view line = text.substr(0, end);
    if (end == std::string_view::npos || has_control_character(line)) {
      return malformed;
    }
    text.remove_prefix(end + 2);
    const std::size_t colon = line.find(':');
    if (head.first_line.empty()) {
      head.first_line = line;
    } else if ((line.front() == ' ' || line.front() == '\t') && !head.fields.headers.empty()) {
      head.fields.headers.back().value.append(" ").append(trim(line));  // It was folded.
    } else if (colon != std::string_view::npos && is_header_name(line.substr(0, colon))) {
      head.add(std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1))));
    } else {
      return malformed;
    }
  }
  return head.first_line.empty() ? Result<MessageHead>(malformed) : head;
}

bool looks_like_http(std::string_view opening) {
  const std::string_view line = opening.substr(0, opening.find('\r'));
  return line.ends_with(" HTTP/1.1") || line.ends_with(" HTTP/1.0");
}

BoundSecrets secrets_for(const executor::EgressPolicy& policy, const executor::Destination& host) {
  BoundSecrets secrets = policy.secrets;
  std::erase_if(secrets, [&](const auto& secret) { return !is_listed(secret.hosts, host); });
  return secrets;
}

Result<std::vector<std::string>> substitute_in_head(MessageHead& head,
                                                    const BoundSecrets& secrets) {
  std::vector<std::string> used;
  for (const executor::BoundSecret& secret : secrets) {
    // A token is often stored with the line break that ended its file.
    const std::string_view value = trim(secret.value);
    // Tokens that stand in a path, such as a Telegram bot's, have colons.
    bool is_used = replace_in(head.first_line, secret.placeholder, percent_encode(value, ":"));
    for (auto& [name, text] : head.fields.headers) {
      if (replace_in_credentials(text, secret) || replace_in(text, secret.placeholder, value)) {
        is_used = true;
      }
      if (has_control_character(text)) {
        return fail(Code::kForbidden,
                    fmt::format("the secret {} has several lines, so it cannot be sent in a header",
                                secret.name));
      }
    }
    if (is_used) {
      used.push_back(secret.name);
    }
  }
  return used;
}

std::vector<std::string> substitute_in_body(std::string& body, std::string_view content_type,
                                            const BoundSecrets& secrets) {
  const std::string type = to_lower(trim(content_type.substr(0, content_type.find(';'))));
  // curl calls whatever it is given a form.
  const bool is_json =
      type.ends_with("json") || trim(body).starts_with('{') || trim(body).starts_with('[');
  const bool is_form = type == "application/x-www-form-urlencoded";
  std::vector<std::string> used;
  for (const executor::BoundSecret& secret : secrets) {
    const std::string_view value =
        trim(secret.value).contains('\n') ? std::string_view(secret.value) : trim(secret.value);
    bool is_used = false;
    if (is_json && (is_form || type.ends_with("json"))) {
      is_used = replace_json_string(body, secret.placeholder, value);
    } else if (type == "multipart/form-data") {
      is_used = replace_form_field(body, secret.placeholder, value);
    } else if (is_form && !body.contains('\n')) {
      body += '&';
      is_used = replace_in(body, '=' + secret.placeholder + '&', '=' + percent_encode(value) + '&');
      body.pop_back();
    }
    if (is_used) {
      used.push_back(secret.name);
    }
  }
  return used;
}

}  // namespace sandgate::egress
