// OpenAI's routes for images, audio and moderation. What is passed in must outlive them.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::execution {
class FileStore;
}

namespace sandgate::api {

void add_image_routes(pipeline::Pipeline& pipeline, execution::FileStore& files,
                      http::Routes& routes);
void add_transcription_routes(pipeline::Pipeline& pipeline, http::Routes& routes);
void add_speech_route(pipeline::Pipeline& pipeline, http::Routes& routes);
void add_moderation_route(pipeline::Pipeline& pipeline, http::Routes& routes);

}  // namespace sandgate::api
