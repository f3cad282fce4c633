// Google's Gemini, which has formats of its own for answers and for embeddings.
#include <fmt/core.h>

#include <cmath>

#include "common/text.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/embedding_vectors.h"
#include "gateway/providers/encoding/request_options.h"
#include "gateway/providers/gemini/generate_content.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

constexpr std::ptrdiff_t kMaxTextsInBatch = 100;

// OpenAI's clients take vectors to have the length 1, and shortened ones of Gemini's first
// model do not.
void normalise(std::vector<float>& values) {
  constexpr double kTolerance = 1e-3;
  double squares = 0;
  for (const double value : values) {
    squares += value * value;
  }
  if (const double length = std::sqrt(squares); length > 0 && std::abs(length - 1) > kTolerance) {
    for (float& value : values) {
      value = static_cast<float>(value / length);
    }
  }
}

class GeminiAdapter final : public Adapter {
  [[nodiscard]] Result<WireRequest> write_request(const chat::Request& request,
                                                  const router::Model& model) const override {
    return encode_gemini(request, model);
  }

  [[nodiscard]] std::unique_ptr<ReplyReader> make_reader(
      const router::Model& /*model*/, std::size_t /*max_held_bytes*/) const override {
    return make_gemini_reader();
  }

  [[nodiscard]] ToolNameRules tool_name_rules() const override { return kGeminiToolNames; }

  [[nodiscard]] HostedSupport hosted_support(const router::Model& /*model*/) const override {
    return {.web_search = true, .web_fetch = true, .image_generation = true};
  }

  [[nodiscard]] bool gives_several_choices(const chat::Request& /*request*/,
                                           const router::Model& /*model*/) const override {
    return true;
  }

  [[nodiscard]] bool takes_prefill(const router::Model& /*model*/) const override { return false; }

  [[nodiscard]] std::ptrdiff_t max_embedding_texts() const override { return kMaxTextsInBatch; }

  [[nodiscard]] Result<WireRequest> encode_embeddings(const chat::EmbeddingRequest& request,
                                                      const router::Model& model) const override {
    if (!request.token_lists.empty()) {
      return unsupported(model, "input given as token ids", "input");
    }
    Json body;
    for (const std::string& text : request.texts) {
      Json content = Json::object({{"parts", Json::array({Json::object({{"text", text}})})}});
      Json entry =
          Json::object({{"model", "models/" + model.upstream_id}, {"content", std::move(content)}});
      if (request.dimensions) {
        entry.set("outputDimensionality", *request.dimensions);
      }
      body.slot("requests").push(std::move(entry));
    }
    return WireRequest{.path = fmt::format("/v1beta/models/{}:batchEmbedContents",
                                           percent_encode(model.upstream_id)),
                       .body = body.dump()};
  }

  [[nodiscard]] Embeddings read_embeddings(const Json& reply) const override {
    Embeddings result{.metering = embedding_metering(reply["usageMetadata"]["promptTokenCount"])};
    // The first model, gemini-embedding-001, is the one that reports no usage.
    const bool is_first_model = !reply.has("usageMetadata");
    for (const Json& entry : reply["embeddings"].items()) {
      std::vector<float>& values = result.vectors.emplace_back(read_vector(entry["values"]));
      if (is_first_model) {
        normalise(values);
      }
    }
    return result;
  }
};

}  // namespace

const Vendor& gemini_vendor() {
  static const GeminiAdapter adapter;
  static const Vendor vendor{
      .name = "gemini",
      .adapter = adapter,
      .base_url = "https://generativelanguage.googleapis.com",
      .base_url_variable = "SANDGATE_GEMINI_BASE_URL",
      .key_variable = "GEMINI_API_KEY",
      .key_header_start = "x-goog-api-key: ",
      .probe = {.path = "/v1beta/models"},
  };
  return vendor;
}

}  // namespace sandgate::providers
