// /v1/files and /v1/containers, as the vendors have them. What is passed in must outlive them.
#pragma once

#include <cstdint>

#include "gateway/api/executions/code_routes.h"

namespace sandgate::api {

// `quota_bytes` is that of one workspace, and so the size of the largest file.
void add_file_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes);
void add_container_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes);

}  // namespace sandgate::api
