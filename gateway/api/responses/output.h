// The output of a response, item by item: gathered, and in a stream also written as events.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/json.h"
#include "gateway/http/exchange.h"

namespace sandgate::api {

// Only one item is open at a time. Outside a stream, what writes an event does nothing.
class ResponsesOutput {
 public:
  ResponsesOutput(http::Exchange& exchange, bool stream, std::string response_id)
      : exchange_(exchange), stream_(stream), response_id_(std::move(response_id)) {}

  // Gives the next item its id. The prefix must have no underscore.
  void name_next_item(std::string_view prefix);
  [[nodiscard]] const std::string& item_id() const { return item_id_; }

  // The event response.output_item.STEP.
  void write_item(std::string_view step, const Json& item);
  // The event response.SUBJECT.STEP, about the open item.
  void write_about_item(std::string_view subject, std::string_view step,
                        Json event = Json::object());
  void end_item(Json item);
  void write(std::string_view type, Json event);
  [[nodiscard]] bool has_written() const { return sequence_number_ > 0; }

  // The items that have ended.
  Json& items() { return items_; }

 private:
  http::Exchange& exchange_;
  bool stream_;
  std::string response_id_;
  std::string item_id_;
  std::int64_t sequence_number_ = 0;
  Json items_ = Json::array();
};

}  // namespace sandgate::api
