#include "gateway/api/dialect/citations.h"

#include <algorithm>

namespace sandgate::api {

std::int64_t count_characters(std::string_view text) {
  return std::ranges::count_if(
      text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; });
}

Json url_citation_json(const chat::Citation& citation, std::string_view text,
                       std::int64_t characters_before) {
  return Json::object(
      {{"url", citation.url},
       {"title", citation.title},
       {"start_index", characters_before + count_characters(text.substr(0, citation.begin))},
       {"end_index", characters_before + count_characters(text.substr(0, citation.end))}});
}

}  // namespace sandgate::api
