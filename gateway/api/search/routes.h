// POST /v1/alpha/search: how Codex searches the web on its own models. We know no price of OpenAI's
// for this route, so it is never passed on. A model with a search tool carries out the commands.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::api {

// `pipeline` must outlive the route.
void add_search_route(pipeline::Pipeline& pipeline, http::Routes& routes);

}  // namespace sandgate::api
