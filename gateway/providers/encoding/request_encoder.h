// What the encoder of each wire format starts from and ends with.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "gateway/providers/encoding/history.h"
#include "gateway/providers/encoding/media.h"
#include "gateway/providers/encoding/request_options.h"

namespace sandgate::providers {

// The request has been fitted to the model: every hosted tool in it is to be offered.
class RequestEncoder {
 protected:
  RequestEncoder(const chat::Request& request, const router::Model& model, History::Rules rules)
      : request_(request),
        model_(model),
        history_(request, rules),
        parameters_(request),
        thinking_(plan_thinking(request, model, parameters_)) {}

  // For the formats that have no place for these two.
  void drop_names_and_image_details() {
    for (const chat::Message& message : request_.messages) {
      if (!message.name.empty()) {
        parameters_.drop("messages.name");
        break;
      }
    }
    if (has_media(request_, [](const chat::Media& media) {
          return !media.detail.empty() && media.detail != "auto";
        })) {
      parameters_.drop("image.detail");
    }
  }

  [[nodiscard]] WireRequest finish(std::string path, std::vector<std::string> headers = {}) const {
    return {.path = std::move(path),
            .headers = std::move(headers),
            .body = body_.dump(),
            .dropped = parameters_.dropped()};
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): they are the encoders' own state.
  const chat::Request& request_;
  const router::Model& model_;
  History history_;
  Parameters parameters_;
  Thinking thinking_;
  Json body_;
  // NOLINTEND(*-non-private-member-variables-in-classes)
};

}  // namespace sandgate::providers
