// The container_file_citation annotations, through which a client finds the files that code made.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/json.h"

namespace sandgate::api {

struct CitableFiles {
  std::string container_id;
  std::set<std::string> paths;  // All that the container holds.
  // To be cited even if the text has no link to them, since not every model writes one.
  std::vector<std::string> made;
};

// Whether the text may link to a file.
bool may_link_to_file(std::string_view text);
// One for each link to a file that exists, such as sandbox:/mnt/data/chart.png, and then one for
// each other file that was made. There are at most 100.
std::vector<Json> file_citations(std::string_view text, const CitableFiles& files);

}  // namespace sandgate::api
