// POST /v1/embeddings
#include "gateway/api/dialect/routes.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/crypto.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/reply.h"
#include "gateway/http/budget.h"
#include "gateway/providers/calls/upstream.h"
#include "router/catalogue.h"

namespace sandgate::api {
namespace {

constexpr std::size_t kMaxInputs = 2048;
constexpr std::int64_t kMaxDimensions = 65'536;
constexpr std::int64_t kLargestUsualDimensions = 3072;
constexpr std::size_t kPieceBytes = 65'536;

Result<std::vector<std::int64_t>> read_tokens(const Json& list, const std::string& field) {
  std::vector<std::int64_t> tokens;
  for (const Json& token : list.items()) {
    if (!token.is_int() || token.as_int() < 0) {
      break;
    }
    tokens.push_back(token.as_int());
  }
  if (tokens.empty() || tokens.size() != list.size()) {
    return invalid_field(field, "must be a list of token ids that is not empty");
  }
  return tokens;
}

Result<std::string> read_text(const Json& text, const std::string& field) {
  if (text.as_string().empty()) {
    return invalid_field(field, "must be a string that is not empty");
  }
  return text.as_string();
}

Status read_input(const Json& input, chat::EmbeddingRequest& request) {
  if (input.is_string()) {
    TRY(request.texts.emplace_back(), read_text(input, "input"));
    return {};
  }
  if (input.items().empty()) {
    return invalid_field("input", "must be a string, or a list of strings, tokens or token lists");
  }
  if (input.at(0).is_number()) {
    TRY(request.token_lists.emplace_back(), read_tokens(input, "input"));
    return {};
  }
  if (input.size() > kMaxInputs) {
    return invalid_field("input", fmt::format("may hold at most {} entries", kMaxInputs));
  }
  for (std::size_t index = 0; index < input.size(); ++index) {
    const std::string field = fmt::format("input[{}]", index);
    if (input.at(0).is_array()) {
      TRY(request.token_lists.emplace_back(), read_tokens(input.at(index), field));
    } else {
      TRY(request.texts.emplace_back(), read_text(input.at(index), field));
    }
  }
  return {};
}

void append_base64(const std::vector<float>& vector, std::string& text) {
  static_assert(std::endian::native == std::endian::little, "The format is little-endian float32.");
  const std::string_view bytes(reinterpret_cast<const char*>(vector.data()),
                               vector.size() * sizeof(float));
  text.append("\"").append(to_base64(bytes)).append("\"");
}

// Widened to a double, a float would print with twice the digits that it has.
void append_floats(const std::vector<float>& vector, std::string& text) {
  constexpr std::size_t kLongestFloat = 32;
  text += '[';
  for (const float value : vector) {
    char digits[kLongestFloat];
    const char* end = std::to_chars(digits, digits + kLongestFloat, value).ptr;
    text += text.back() == '[' ? "" : ",";
    text += std::isfinite(value) ? std::string_view(digits, end) : "null";
  }
  text += ']';
}

// In pieces, because a JSON tree of the numbers would take twenty times their memory.
void send_reply(http::Exchange& exchange, const pipeline::EmbeddingReply& reply, bool base64) {
  const Json usage = Json::object({{"prompt_tokens", reply.usage.total_input()},
                                   {"total_tokens", reply.usage.total_input()},
                                   {"cost", cost_json(reply.cost)}});
  std::string text = fmt::format(
      R"({{"object":"list","model":{},"usage":{},"sandgate":{},"data":[)", Json(reply.model).dump(),
      usage.dump(), pipeline::extension_json({.route = {.model = reply.model}}).dump());
  exchange.begin_stream("application/json");
  for (std::size_t index = 0; index < reply.vectors.size(); ++index) {
    text += fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)",
                        index == 0 ? "" : ",", index);
    if (base64) {
      append_base64(reply.vectors[index], text);
    } else {
      append_floats(reply.vectors[index], text);
    }
    text += '}';
    if (text.size() >= kPieceBytes && !exchange.write(std::exchange(text, {}))) {
      return;
    }
  }
  exchange.write(text + "]}");
}

// A small request can ask for millions of numbers. While the provider's reply is read, each is held
// as text, parsed, and as a float.
std::int64_t bytes_of_vectors(const ModelSources& models, const chat::EmbeddingRequest& request) {
  constexpr std::int64_t kBytesPerPackedNumber = 16;  // OpenAI sends base64.
  constexpr std::int64_t kBytesPerListedNumber = 20 + sizeof(Json) + sizeof(float);
  const Result<router::ModelPtr> model = models.catalogue.resolve(
      request.model,
      [&](std::string_view provider) { return models.upstream.is_configured(provider); });
  if (!model) {
    return 0;  // The pipeline refuses the request.
  }
  const std::int64_t usual =
      (*model)->dimensions > 0 ? (*model)->dimensions : kLargestUsualDimensions;
  const auto inputs = std::ssize(request.texts) + std::ssize(request.token_lists);
  return inputs * request.dimensions.value_or(usual) *
         ((*model)->provider == "openai" ? kBytesPerPackedNumber : kBytesPerListedNumber);
}

Status embed(pipeline::Pipeline& pipeline, const ModelSources& models, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  exchange.offer_tags(body["metadata"], body["user"]);
  TRY(const ParsedEmbeddings parsed, parse_embeddings(body));
  TRY_OK(exchange.memory().grow(bytes_of_vectors(models, parsed.request)));
  TRY(const pipeline::EmbeddingReply reply,
      pipeline.embed(exchange.caller(), parsed.request, {.request_id = exchange.request_id()}));
  exchange.set_header("X-Sandgate-Model", reply.model);
  set_dropped_header(exchange, parsed.dropped);
  send_reply(exchange, reply, parsed.base64);
  return {};
}

}  // namespace

Result<ParsedEmbeddings> parse_embeddings(const Json& body) {
  ParsedEmbeddings parsed;
  TRY(const JsonFields fields, JsonFields::of(body));
  note_unknown(fields, {"model", "input", "dimensions", "encoding_format", "max_cost"},
               parsed.dropped);
  TRY(parsed.request.model, read_model(fields));
  TRY_OK(read_input(body["input"], parsed.request));
  TRY(parsed.request.dimensions, fields.integer("dimensions", 1, kMaxDimensions));
  TRY(parsed.request.max_cost, read_max_cost(fields));
  TRY(const std::string encoding, read_enum(fields, "encoding_format", {"float", "base64"}));
  parsed.base64 = encoding == "base64";
  return parsed;
}

void add_embeddings_route(pipeline::Pipeline& pipeline, const ModelSources& models,
                          http::Routes& routes) {
  routes.add(
      {"POST", "/v1/embeddings", http::Access::kUser, "Embed texts or tokens",
       [&pipeline, models](http::Exchange& exchange) { return embed(pipeline, models, exchange); },
       http::Route::kPromptBody});
}

}  // namespace sandgate::api
