// The routes of the inbound APIs. What is passed in must outlive them.
#pragma once

#include "credits/tariff.h"
#include "gateway/http/routes.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/providers/calls/upstream.h"
#include "router/catalogue.h"

namespace sandgate::execution {
class ContainerFiles;
}

namespace sandgate::api {

class ResponseStore;

constexpr std::string_view kWorkspaceHeader = "X-Sandgate-Workspace";

// Which models there are, whose providers are set up, and what they cost here.
struct ModelSources {
  const router::Catalogue& catalogue;
  const upstream::Upstream& upstream;
  const credits::Tariff& tariff;
};

void add_chat_completions_routes(pipeline::Pipeline& pipeline, http::Routes& routes);
// `workspace_lifetime` is how long a conversation's workspace is kept without use.
void add_messages_routes(pipeline::Pipeline& pipeline, Millis workspace_lifetime,
                         http::Routes& routes);
void add_responses_routes(pipeline::Pipeline& pipeline, ResponseStore& store,
                          execution::ContainerFiles& container_files, const std::string& public_url,
                          http::Routes& routes);
void add_embeddings_route(pipeline::Pipeline& pipeline, const ModelSources& models,
                          http::Routes& routes);
void add_model_routes(const ModelSources& models, http::Routes& routes);

}  // namespace sandgate::api
