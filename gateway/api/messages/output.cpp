#include "gateway/api/messages/output.h"

namespace sandgate::api {

void MessagesOutput::write_start(const Json& block) {
  write("content_block_start",
        Json::object({{"index", content_.size()}, {"content_block", block}}));
}

void MessagesOutput::write_delta(Json delta) {
  write("content_block_delta",
        Json::object({{"index", content_.size()}, {"delta", std::move(delta)}}));
}

void MessagesOutput::end_block(Json block) {
  write("content_block_stop", Json::object({{"index", content_.size()}}));
  content_.push(stream_ ? Json() : std::move(block));
}

void MessagesOutput::add_block(Json block) {
  if (stream_ && block.has("input")) {
    const Json input = std::exchange(block.slot("input"), Json::object());
    write_start(block);
    write_delta(Json::object({{"type", "input_json_delta"}, {"partial_json", input.dump()}}));
  } else if (stream_) {
    write_start(block);
  }
  end_block(std::move(block));
}

void MessagesOutput::write(const char* type, Json event) {
  if (stream_) {
    event.set("type", type);
    exchange_.write_event(type, event);
  }
}

}  // namespace sandgate::api
