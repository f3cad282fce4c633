#include "gateway/execution/secrets/spellings.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/json.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/execution/secrets/quoting.h"
#include "gateway/execution/secrets/secrets.h"

namespace sandgate::execution {
namespace {

// A longer text is found by its parts. These bound the work that each run begins with.
constexpr std::size_t kMaxEncodedBytes = 4096;
constexpr std::size_t kMaxTwiceEncodedBytes = 256;
constexpr std::size_t kBase64LineLength = 76;

void add_part(std::string_view part, Spellings& parts) {
  if (trim(part).size() >= Secret::kMinValueBytes) {
    parts.emplace(trim(part));
  }
}

void add_with_lines(std::string_view text, Spellings& parts) {
  add_part(text, parts);
  for (const std::string_view line : split(text, '\n')) {
    add_part(line, parts);
    if (const std::optional<UrlParts> url = split_url(line)) {
      add_part(url->password, parts);
      add_part(percent_decode(url->password).value_or(""), parts);
    }
  }
}

void add_strings(const Json& json, Spellings& parts) {
  add_with_lines(json.as_string(), parts);
  for (const Json& item : json.items()) {
    add_strings(item, parts);
  }
  for (const JsonMember& member : json.members()) {
    add_strings(member.value, parts);
  }
}

// The characters that `text` alone decides, when `offset` other bytes come before it, as the user
// name does in a Basic authorization header.
std::string base64_core(const std::string& text, std::size_t offset) {
  const std::string encoded = to_base64(std::string(offset, ' ') + text);
  const std::size_t begin = (offset * 4 + 2) / 3;
  const std::size_t end = (offset + text.size()) * 4 / 3;
  return encoded.substr(begin, end - begin);
}

// As the command base64 prints it.
std::string in_lines(std::string_view encoded) {
  std::string lines;
  for (std::size_t at = 0; at < encoded.size(); at += kBase64LineLength) {
    lines.append(at == 0 ? "" : "\n").append(encoded.substr(at, kBase64LineLength));
  }
  return lines;
}

void add_binary_encodings(const std::string& text, Spellings& spellings) {
  for (std::string encoded :
       {to_base64(text), base64_core(text, 0), base64_core(text, 1), base64_core(text, 2)}) {
    spellings.insert(encoded);
    std::ranges::replace(encoded, '+', '-');
    std::ranges::replace(encoded, '/', '_');
    spellings.insert(std::move(encoded));
  }
  spellings.insert(in_lines(base64_core(text, 0)));
  spellings.insert(to_hex(text));
}

Spellings with_parts(const std::string& value) {
  Spellings texts = plain_parts(value);
  if (!trim(value).empty()) {
    texts.insert(value);
  }
  return texts;
}

Spellings once_each(const Spellings& texts) {
  Spellings spellings;
  for (const std::string& text : texts) {
    spellings.merge(in_string_literals(text));
    if (text.size() <= kMaxEncodedBytes) {
      spellings.merge(in_other_quoting(text));
      if (text.size() >= Secret::kMinValueBytes) {
        add_binary_encodings(text, spellings);
      }
    }
  }
  return spellings;
}

Spellings twice_each(const Spellings& texts) {
  Spellings spellings;
  for (const std::string& text : texts) {
    if (text.size() > kMaxTwiceEncodedBytes) {
      continue;
    }
    Spellings once = in_string_literals(text);
    once.merge(in_other_quoting(text));
    for (const std::string& encoded : once) {
      spellings.merge(in_string_literals(encoded));
    }
  }
  return spellings;
}

}  // namespace

Spellings plain_parts(const std::string& value) {
  Spellings parts;
  add_with_lines(value, parts);
  if (const Result<Json> json = Json::parse(value)) {
    add_strings(*json, parts);
  }
  return parts;
}

Spellings encoded_once(const std::string& value) { return once_each(with_parts(value)); }

Spellings encoded_twice(const std::string& value) { return twice_each(with_parts(value)); }

Spellings echoes_of(const std::string& value) {
  // The last is how the proxy writes it into a URL.
  Spellings whole = {value, std::string(trim(value)), percent_encode(trim(value), ":")};
  Spellings echoes = once_each(whole);
  echoes.merge(twice_each(whole));
  // A redirect quotes the URL that was asked for.
  echoes.merge(once_each({percent_encode(trim(value))}));
  echoes.merge(whole);
  return echoes;
}

}  // namespace sandgate::execution
