// Finds the parts of a URL exactly as they were written. Nothing here validates or decodes.
//
// A URL that Sandgate itself calls is parsed by libcurl, in gateway/http/client/. These functions
// are for URLs that other programs use, where libcurl's parser does harm. It rewrites hosts that
// the egress proxy must refuse ("0x7f.1" becomes "127.0.0.1"), and it refuses URLs whose password
// must still be hidden ("postgres://user:password@one:5432,two:5432/db").
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace sandgate {

// Whether the text starts with "http://" or "https://".
bool is_web_url(std::string_view text);

// Views into "scheme://user:password@host:port/path?query". A part that is absent is empty.
struct UrlParts {
  std::string_view scheme;  // All that comes before "://".
  std::string_view password;
  std::string_view host_and_port;
  std::string_view path_and_query;  // With the fragment, if there is one.
};

// Gives nothing if the text has no "://".
std::optional<UrlParts> split_url(std::string_view text);

// Removes the user, the password and the query, and changes nothing else. It also does so where
// the scheme is missing or the password holds an unescaped "@" or "#".
std::string without_credentials(std::string_view url);

// For a query, or a body of the type application/x-www-form-urlencoded.
using FormFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;
std::string form_of(FormFields fields);

}  // namespace sandgate
