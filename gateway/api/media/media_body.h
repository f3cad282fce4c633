// The body of a request for images, audio or moderation, as JSON or as a form. It goes on to the
// provider as it came, but for the model's name and Sandgate's own fields.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gateway/http/exchange.h"
#include "gateway/http/form.h"
#include "gateway/pipeline/relayed_call.h"

namespace sandgate::api {

struct MediaBody {
  // Both refuse a field that decides the price and is given twice, since the provider might take
  // the other value.
  static Result<MediaBody> read_json(http::Exchange& exchange);
  static Result<MediaBody> read_form(http::Exchange& exchange);

  // Reads `model`, and takes `max_cost` and `fallbacks` out of the body. Refuses a body that names
  // a file, which at the provider would be another tenant's.
  Result<pipeline::RelayOrder> take_order(router::ModelKind kind,
                                          std::string_view default_model = {});
  providers::WireRequest write(std::string_view path, const router::Model& model);

  Json fields;  // Of a form, only those that Sandgate reads.
  std::optional<http::Form> form;
};

// "image" for the names image, image[] and image[0][url].
std::string_view stem_of_field(std::string_view name);

// False for a model that is priced by images, minutes or characters alone.
bool is_priced_by_tokens(const router::Model& model);

}  // namespace sandgate::api
