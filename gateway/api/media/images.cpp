// POST /v1/images/generations and /v1/images/edits
#include <algorithm>
#include <utility>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/relayed_reply.h"
#include "gateway/api/media/media_body.h"
#include "gateway/api/media/routes.h"
#include "gateway/execution/files/file_store.h"
#include "gateway/http/budget.h"
#include "gateway/pipeline/prompt_size.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::api {
namespace {

using providers::Decoded;

constexpr std::string_view kDefaultImageModel = "gpt-image";
constexpr std::string_view kEditsPath = "/images/edits";

// OpenAI's limits.
constexpr std::int64_t kMaxImages = 10;
constexpr std::int64_t kMaxPartialImages = 3;
constexpr std::size_t kMaxInputImages = 16;
constexpr std::int64_t kMaxInputImageBytes = 50 * kMiB;
constexpr std::int64_t kMaxFrames = 16;
constexpr std::int64_t kUsualFrames = 9;
constexpr std::int64_t kMostPixels = 3840 * 2160;

constexpr std::int64_t kLongestEdge = 16'384;
constexpr std::int64_t kUsualPixels = 1024 * 1024;
constexpr std::int64_t kTokensPerPartialImage = 100;
constexpr std::int64_t kUsualTokensPerInputImage = 1024;
constexpr std::int64_t kMostTokensPerInputImage = 8000;
constexpr std::int64_t kMostTextTokensPerImage = 500;  // Some models think before they draw.
// An image in base64 takes about two bytes a pixel, and at worst six.
constexpr std::int64_t kUsualReplyBytesPerPixel = 2;
constexpr std::int64_t kMostReplyBytesPerPixel = 6;
constexpr std::int64_t kCopiesOfImage = 3;

// An image is drawn on a grid of tokens, whose longer side has this many cells. The models differ
// in it for one quality.
struct Grid {
  std::int64_t usual = 0;
  std::int64_t largest = 0;
};

Grid grid_of(std::string_view quality) {
  if (quality == "low") {
    return {16, 48};
  }
  if (quality == "medium") {
    return {24, 48};
  }
  if (quality == "xhigh" || quality == "max") {
    return {quality == "max" ? 96 : 64, 96};
  }
  return {48, 96};
}

// The formula of OpenAI's calculator for a square, which no other shape of that area exceeds.
std::int64_t tokens_of_image(std::int64_t grid, std::int64_t pixels) {
  constexpr std::int64_t kBasePixels = 2'000'000;
  constexpr std::int64_t kPixelsPerToken = 4'000'000;
  return (grid * grid * (kBasePixels + pixels) + kPixelsPerToken - 1) / kPixelsPerToken;
}

struct ImageOrder {
  std::int64_t count = 1;
  std::int64_t frames = 1;
  std::int64_t partials = 0;
  Grid grid;
  std::optional<std::int64_t> pixels;  // Nothing if the model chooses.
  std::int64_t text_bytes = 0;
  std::int64_t input_images = 0;
};

Result<std::optional<std::int64_t>> read_pixels(const JsonFields& fields) {
  TRY(const std::string size, fields.text("size"));
  if (size.empty() || size == "auto") {
    return std::nullopt;
  }
  const std::vector<std::string_view> edges = split(size, 'x');
  const std::int64_t width = parse_int(edges.front()).value_or(0);
  const std::int64_t height = edges.size() == 2 ? parse_int(edges.back()).value_or(0) : 0;
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestEdge) {
    return invalid_field("size", "must be `auto` or WIDTHxHEIGHT, such as 1024x1024");
  }
  return width * height;
}

bool is_image_field(std::string_view name) {
  return is_one_of(stem_of_field(name),
                   {"image", "images", "mask", "markup", "encrypted_edit_state"});
}

void count_inputs(const MediaBody& body, ImageOrder& order) {
  if (body.form) {
    for (const http::FormPart& part : body.form->parts) {
      order.input_images += is_image_field(part.name) ? 1 : 0;
      order.text_bytes += part.name == "prompt" ? std::ssize(part.content) : 0;
    }
    return;
  }
  order.text_bytes = std::ssize(body.fields["prompt"].as_string());
  for (const auto& [name, value] : body.fields.members()) {
    if (is_image_field(name) && !value.is_null()) {
      order.input_images += value.is_array() ? std::ssize(value.items()) : 1;
    }
  }
}

Result<ImageOrder> read_image_order(const MediaBody& body) {
  TRY(const JsonFields fields, JsonFields::of(body.fields));
  TRY(const bool stores, read_flag(fields, "store"));
  if (stores || body.fields.has("previous_request_id")) {
    return unsupported(fields, stores ? "store" : "previous_request_id",
                       "is not supported, since all users share the provider's account. Send the "
                       "last image again, with its `encrypted_edit_state`");
  }
  TRY(const std::string format, fields.text("output_format"));
  if (equals_ignoring_case(trim(format), "svg")) {
    return unsupported(fields, "output_format",
                       "cannot be svg: a second model writes it, at a cost that has no bound");
  }
  ImageOrder order;
  TRY(const auto count, fields.integer("n", 1, kMaxImages));
  TRY(const auto partials, fields.integer("partial_images", 0, kMaxPartialImages));
  TRY(const auto frames, fields.integer("frame_count", 1, kMaxFrames));
  TRY(const std::string quality, fields.text("quality"));
  TRY(order.pixels, read_pixels(fields));
  order.count = count.value_or(1);
  order.partials = partials.value_or(0);
  order.frames = frames.value_or(equals_ignoring_case(trim(format), "gif") ? kUsualFrames : 1);
  order.grid = grid_of(quality);
  count_inputs(body, order);
  if (order.text_bytes == 0) {
    return invalid_field("prompt", "must be a string that is not empty");
  }
  return order;
}

// File ids are Sandgate's own, so the provider gets the content.
Status put_in_file(execution::FileStore& files, http::Exchange& exchange, Json& reference) {
  if (!reference["file_id"].is_string()) {
    return {};
  }
  const std::string& user_id = exchange.caller().user_id;
  const std::string& id = reference["file_id"].as_string();
  TRY(const execution::StoredFile stored, files.get(user_id, id));
  TRY_OK(exchange.memory().grow(std::min(stored.size, kMaxInputImageBytes) * (kCopiesOfImage + 1)));
  TRY(const execution::LoadedFile loaded, files.load(user_id, id, kMaxInputImageBytes));
  reference = Json::object(
      {{"image_url", "data:" + loaded.file.mime + ";base64," + to_base64(loaded.bytes)}});
  return {};
}

Status put_in_files(execution::FileStore& files, http::Exchange& exchange, Json& fields) {
  if (fields["images"].size() > kMaxInputImages) {
    return invalid_field("images", "may hold at most 16 images");
  }
  if (fields["images"].is_array()) {
    for (Json& image : fields.slot("images").edit_items()) {
      TRY_OK(put_in_file(files, exchange, image));
    }
  }
  return fields.has("mask") ? put_in_file(files, exchange, fields.slot("mask")) : Status();
}

class ImageReply final : public RelayedReply {
 public:
  ImageReply(http::Exchange& exchange, std::string_view path, MediaBody& body, ImageOrder order)
      : RelayedReply(exchange), path_(path), body_(body), order_(order) {}

 private:
  Result<pipeline::PreparedCall> plan(const router::Model& model) override {
    has_token_prices_ = is_priced_by_tokens(model);
    if (path_ == kEditsPath && !body_.form) {
      body_.fields.erase("store");
      if (model.provider == "openai") {
        body_.fields.set("store", false);  // OpenAI keeps some edits for 30 days unless it is told.
      }
    }
    const std::int64_t pixels = order_.pixels.value_or(kMostPixels);
    // Each of several images is billed as if it were made alone, with the whole input.
    const std::int64_t input = order_.text_bytes + order_.input_images * kMostTokensPerInputImage +
                               kMostTextTokensPerImage;
    const std::int64_t output = order_.frames * tokens_of_image(order_.grid.largest, pixels) +
                                order_.partials * kTokensPerPartialImage + kMostTextTokensPerImage;
    return pipeline::PreparedCall{
        .wire = body_.write(path_, model),
        .bounds = {.input_tokens = order_.count * input,
                   .output_tokens = order_.count * output,
                   .may_see_images = order_.input_images > 0,
                   .may_draw = true,
                   .images = order_.count},
        .advice = has_token_prices_ && !order_.pixels
                      ? "Without `size` and `quality`, the largest and finest image is held for"
                      : "",
        .most_reply_bytes =
            order_.count * (1 + order_.partials) * pixels * kMostReplyBytesPerPixel};
  }

  Decoded<void> read_whole(Json& reply) override {
    if (!reply["data"].is_array()) {
      return providers::broken_reply("the reply has no list of images");
    }
    add_images(std::ssize(reply["data"].items()), reply["usage"]);
    is_whole_ = true;
    return {};
  }

  Decoded<void> read_event(Json&& event) override {
    std::string type = event["type"].as_string();
    const bool is_image = type.ends_with(".completed");
    if (is_image) {
      add_images(1, event["usage"]);
    }
    partials_ += type.ends_with(".partial_image") ? 1 : 0;
    pass_event(std::move(type), std::move(event), is_image);
    return {};
  }

  void add_images(std::int64_t count, const Json& usage) {
    counted_.images += count;
    if (!usage["output_tokens"].is_int()) {
      return;
    }
    has_count_ = true;
    const std::int64_t output = providers::token_count(usage["output_tokens"]);
    counted_.input += providers::token_count(usage["input_tokens"]);
    counted_.input_image += providers::token_count(usage["input_tokens_details"]["image_tokens"]);
    counted_.output += output;
    counted_.output_image +=
        output -
        std::min(output, providers::token_count(usage["output_tokens_details"]["text_tokens"]));
  }

  [[nodiscard]] pipeline::Consumption consumption(bool provider_broke_off) const override {
    const bool has_ended = is_whole_ || counted_.images > 0;
    if (has_count_ || (has_ended && !has_token_prices_)) {
      return {.usage = counted_};
    }
    TokenUsage usage{.images = has_ended || provider_broke_off ? counted_.images : order_.count};
    if (has_token_prices_) {
      const std::int64_t each =
          tokens_of_image(order_.grid.usual, order_.pixels.value_or(kUsualPixels));
      usage.input_image = order_.input_images * kUsualTokensPerInputImage;
      usage.input = pipeline::estimate_tokens(order_.text_bytes) + usage.input_image;
      usage.output = usage.output_image = usage.images * each + partials_ * kTokensPerPartialImage;
    }
    return {.usage = usage, .is_estimate = true};
  }

  std::string_view path_;
  MediaBody& body_;
  ImageOrder order_;
  bool has_token_prices_ = false;
  TokenUsage counted_;
  bool has_count_ = false;
  bool is_whole_ = false;
  std::int64_t partials_ = 0;
};

Status make_images(pipeline::Pipeline& pipeline, http::Exchange& exchange, std::string_view path,
                   MediaBody body) {
  TRY(const ImageOrder images, read_image_order(body));
  TRY(pipeline::RelayOrder order, body.take_order(router::ModelKind::kImage, kDefaultImageModel));
  order.estimated_tokens = pipeline::estimate_tokens(images.text_bytes) +
                           images.input_images * kUsualTokensPerInputImage;
  TRY_OK(exchange.memory().grow(images.count * images.pixels.value_or(2 * kUsualPixels) *
                                kUsualReplyBytesPerPixel * kCopiesOfImage));
  return ImageReply(exchange, path, body, images).serve(pipeline, std::move(order));
}

Status generate_images(pipeline::Pipeline& pipeline, http::Exchange& exchange) {
  TRY(MediaBody body, MediaBody::read_json(exchange));
  return make_images(pipeline, exchange, "/images/generations", std::move(body));
}

Status edit_images(pipeline::Pipeline& pipeline, execution::FileStore& files,
                   http::Exchange& exchange) {
  TRY(MediaBody body,
      http::has_form(exchange) ? MediaBody::read_form(exchange) : MediaBody::read_json(exchange));
  TRY_OK(put_in_files(files, exchange, body.fields));
  return make_images(pipeline, exchange, kEditsPath, std::move(body));
}

}  // namespace

void add_image_routes(pipeline::Pipeline& pipeline, execution::FileStore& files,
                      http::Routes& routes) {
  routes.add({"POST", "/v1/images/generations", http::Access::kUser, "Make images from a prompt",
              [&](http::Exchange& exchange) { return generate_images(pipeline, exchange); }});
  routes.add({"POST", "/v1/images/edits", http::Access::kUser, "Make images from other images",
              [&](http::Exchange& exchange) { return edit_images(pipeline, files, exchange); },
              http::Route::kPromptBody});
}

}  // namespace sandgate::api
