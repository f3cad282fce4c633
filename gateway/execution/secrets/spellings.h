// The ways in which ordinary code shows a secret by accident: in part, quoted or encoded.
#pragma once

#include <set>
#include <string>

namespace sandgate::execution {

using Spellings = std::set<std::string>;

// The value without the space around it, and what code takes out of it: its lines, the strings of
// a JSON document and the password of a URL. Parts that could turn up by chance are left out.
Spellings plain_parts(const std::string& value);
// Each part as string literals, CSV, SQL, HTML, shells, URLs, base64 and hex have it.
Spellings encoded_once(const std::string& value);
// Each of those inside a string literal, as when a JSON body is printed within a dict.
Spellings encoded_twice(const std::string& value);
// The ways in which a host may repeat the whole value that the egress proxy has sent it.
Spellings echoes_of(const std::string& value);

}  // namespace sandgate::execution
