#include "gateway/api/responses/output.h"

#include <fmt/core.h>

namespace sandgate::api {

void ResponsesOutput::name_next_item(std::string_view prefix) {
  const std::string_view id = response_id_;
  item_id_ = fmt::format("{}{}_{}", prefix, id.substr(id.find('_')), items_.size());
}

void ResponsesOutput::write_item(std::string_view step, const Json& item) {
  if (stream_) {
    write(fmt::format("response.output_item.{}", step),
          Json::object({{"output_index", items_.size()}, {"item", item}}));
  }
}

void ResponsesOutput::write_about_item(std::string_view subject, std::string_view step,
                                       Json event) {
  if (stream_) {
    event.set("item_id", item_id_);
    event.set("output_index", items_.size());
    write(fmt::format("response.{}.{}", subject, step), std::move(event));
  }
}

void ResponsesOutput::end_item(Json item) {
  write_item("done", item);
  items_.push(std::move(item));
}

void ResponsesOutput::write(std::string_view type, Json event) {
  if (stream_) {
    event.set("type", type);
    event.set("sequence_number", sequence_number_++);
    exchange_.write_event(type, event);
  }
}

}  // namespace sandgate::api
