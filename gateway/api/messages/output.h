// The content of a Messages reply, block by block: written as events, or gathered.
#pragma once

#include <utility>

#include "common/json.h"
#include "gateway/http/exchange.h"

namespace sandgate::api {

class MessagesOutput {
 public:
  MessagesOutput(http::Exchange& exchange, bool stream) : exchange_(exchange), stream_(stream) {}

  void write_start(const Json& block);
  void write_delta(Json delta);
  // A stream has sent the block by now, so there it may be null.
  void end_block(Json block);
  // A whole block. The `input` of a call follows its start as a delta, as from Anthropic.
  void add_block(Json block);
  // Does nothing unless the reply is a stream.
  void write(const char* type, Json event);

  Json take_content() { return std::move(content_); }

 private:
  http::Exchange& exchange_;
  bool stream_;
  Json content_ = Json::array();  // The blocks that have ended. A stream needs only their count.
};

}  // namespace sandgate::api
