#include "common/url.h"

#include "common/text.h"

namespace sandgate {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

}  // namespace

bool is_web_url(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

std::optional<UrlParts> split_url(std::string_view text) {
  constexpr std::string_view kAfterScheme = "://";
  const std::size_t scheme_end = text.find(kAfterScheme);
  if (scheme_end == kNotFound) {
    return std::nullopt;
  }
  const std::string_view rest = text.substr(scheme_end + kAfterScheme.size());
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  UrlParts parts{.scheme = text.substr(0, scheme_end),
                 .host_and_port = authority,
                 .path_and_query = rest.substr(authority.size())};
  if (const std::size_t at = authority.rfind('@'); at != kNotFound) {
    parts.host_and_port = authority.substr(at + 1);
    if (const std::size_t colon = authority.find(':'); colon < at) {
      parts.password = authority.substr(colon + 1, at - colon - 1);
    }
  }
  return parts;
}

std::string without_credentials(std::string_view url) {
  std::string rest(url.substr(0, url.find('?')));
  const std::size_t slashes = rest.find("//");
  const std::size_t authority_start = slashes == kNotFound ? 0 : slashes + 2;
  const std::size_t at = rest.rfind('@', rest.find('/', authority_start));
  if (at != kNotFound && at >= authority_start) {
    rest.erase(authority_start, at + 1 - authority_start);
  }
  return rest;
}

std::string form_of(FormFields fields) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : fields) {
    pairs.push_back(std::string(name) + "=" + percent_encode(value));
  }
  return join(pairs, "&");
}

}  // namespace sandgate
