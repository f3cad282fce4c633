#include "gateway/api/media/media_body.h"

#include <algorithm>
#include <set>
#include <utility>

#include "common/text.h"
#include "gateway/api/dialect/fields.h"

namespace sandgate::api {
namespace {

Failure given_twice(std::string_view name) {
  return invalid_field(utf8_head(name, 64), "must be given once, as a single value");
}

bool has_file_id(const Json& value) {
  const auto is_or_has_one = [](const JsonMember& member) {
    return (member.key == "file_id" && !member.value.is_null()) || has_file_id(member.value);
  };
  return std::ranges::any_of(value.members(), is_or_has_one) ||
         std::ranges::any_of(value.items(), has_file_id);
}

bool names_a_file(const MediaBody& body) {
  const auto is_file_id = [](const http::FormPart& part) { return part.name.contains("file_id"); };
  return has_file_id(body.fields) ||
         (body.form && std::ranges::any_of(body.form->parts, is_file_id));
}

// Text that is not of the field's type stays text, and is refused when the field is read.
std::optional<Json> value_of_read_field(std::string_view name, const std::string& text) {
  if (is_one_of(name, {"n", "partial_images", "frame_count"})) {
    const std::optional<std::int64_t> number = parse_int(text);
    return number ? Json(*number) : Json(text);
  }
  if (name == "store") {
    return Json(!equals_ignoring_case(text, "false"));
  }
  if (is_one_of(name, {"model", "max_cost", "size", "quality", "output_format", "response_format",
                       "previous_request_id"})) {
    return Json(text);
  }
  return name == "file" ? std::optional(Json(true)) : std::nullopt;
}

}  // namespace

Result<MediaBody> MediaBody::read_json(http::Exchange& exchange) {
  MediaBody body;
  TRY(body.fields, exchange.read_json());
  TRY_OK(JsonFields::of(body.fields));
  exchange.offer_tags(body.fields["metadata"], body.fields["user"]);
  std::set<std::string_view> names;
  for (const JsonMember& member : body.fields.members()) {
    if (!names.insert(member.key).second) {
      return given_twice(member.key);
    }
  }
  return body;
}

Result<MediaBody> MediaBody::read_form(http::Exchange& exchange) {
  MediaBody body{.fields = Json::object()};
  TRY(body.form, http::read_form(exchange));
  for (const http::FormPart& part : body.form->parts) {
    const std::string_view stem = stem_of_field(part.name);
    if (part.name == "user") {
      exchange.offer_tag("user", part.content);
    }
    if (stem == "fallbacks") {
      body.fields.slot(stem).push(part.content);
    } else if (std::optional<Json> value = value_of_read_field(stem, part.content)) {
      if (stem != part.name || body.fields.has(stem)) {
        return given_twice(stem);
      }
      body.fields.set(stem, std::move(*value));
    }
  }
  return body;
}

Result<pipeline::RelayOrder> MediaBody::take_order(router::ModelKind kind,
                                                   std::string_view default_model) {
  if (names_a_file(*this)) {
    return invalid_field("file_id", "is taken only in `images` and `mask` of a JSON image edit");
  }
  if (!fields.has("model") && !default_model.empty()) {
    fields.set("model", default_model);
  }
  pipeline::RelayOrder order{.kind = kind};
  TRY(const JsonFields read, JsonFields::of(fields));
  TRY(order.model, read_model(read));
  TRY(order.max_cost, read_max_cost(read));
  TRY(order.fallbacks, read_fallbacks(read));
  fields.erase("max_cost");
  fields.erase("fallbacks");
  if (form) {
    std::erase_if(form->parts, [](const http::FormPart& part) {
      return is_one_of(stem_of_field(part.name), {"model", "max_cost", "fallbacks"});
    });
    form->parts.insert(form->parts.begin(), {.name = "model"});
  }
  return order;
}

providers::WireRequest MediaBody::write(std::string_view path, const router::Model& model) {
  if (!form) {
    fields.set("model", model.upstream_id);
    return {.path = std::string(path), .body = fields.dump()};
  }
  form->parts.front().content = model.upstream_id;
  http::WrittenForm written = http::write_form(*form);
  return {.path = std::string(path),
          .body = std::move(written.body),
          .content_type = std::move(written.content_type)};
}

std::string_view stem_of_field(std::string_view name) { return name.substr(0, name.find('[')); }

bool is_priced_by_tokens(const router::Model& model) {
  return model.price.rates != Rates{} || model.price.media != MediaRates{};
}

}  // namespace sandgate::api
