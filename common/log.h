// Structured logs: one JSON object per line on standard error. Never log a key or a prompt.
#pragma once

#include <string>
#include <string_view>

#include "common/json.h"

namespace sandgate::log {

using Fields = std::initializer_list<JsonField>;

void debug(std::string_view event, Fields fields = {});
void info(std::string_view event, Fields fields = {});
void warn(std::string_view event, Fields fields = {});
void error(std::string_view event, Fields fields = {});

// The levels are "debug", "info", "warn", "error" and "off".
bool is_level(std::string_view name);
void set_level(std::string_view name);

// While it lives, every line that this thread or fiber logs carries the request's id.
class RequestScope {
 public:
  // It borrows the id. Null stands for no request.
  explicit RequestScope(const std::string* request_id);
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope();

  static const std::string* current();

 private:
  const std::string* outer_id_;
};

}  // namespace sandgate::log
