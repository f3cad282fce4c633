// Azure, Bedrock and Vertex serve the models of other makers, so their rows are derived.
#pragma once

#include <string>
#include <vector>

#include "common/config.h"
#include "common/json.h"

namespace sandgate::router {

struct Cloud {
  std::string name;
  bool is_regional = false;  // Calls stay in one region, for which the cloud charges more.
};

// Those whose place the settings name. Any other provider of such a name is a compatible server.
std::vector<Cloud> read_clouds(const ConfigSection& providers);

// The row of a maker's model at the cloud. Null if the cloud does not serve it.
Json row_at_cloud(const Cloud& cloud, const std::string& id, const Json& row);

}  // namespace sandgate::router
