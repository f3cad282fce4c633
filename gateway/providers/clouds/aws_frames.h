// Turns the binary frames of a Bedrock stream into the events that Anthropic would have sent.
#pragma once

#include <string>
#include <string_view>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

class AwsFrameReader {
 public:
  // Takes bytes that are split anywhere, and appends whole events, which stay valid if it then
  // fails. An exception becomes an error event.
  Decoded<void> feed(std::string_view bytes, std::string& events);

 private:
  std::string unread_;
};

}  // namespace sandgate::providers
