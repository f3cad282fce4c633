#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace sandgate::log {
namespace {

thread_local const std::string* current_request_id = nullptr;

spdlog::logger make_logger() {
  spdlog::logger result("sandgate", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  result.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)",
                     spdlog::pattern_time_type::utc);
  return result;
}

spdlog::logger& logger() {
  static spdlog::logger instance = make_logger();
  return instance;
}

void write(spdlog::level::level_enum level, std::string_view event, Fields fields) {
  if (!logger().should_log(level)) {
    return;
  }
  std::string line = R"("event":)";
  Json(event).dump_to(line);
  if (current_request_id != nullptr) {
    line += R"(,"request_id":)";
    Json(*current_request_id).dump_to(line);
  }
  for (const JsonField& field : fields) {
    line.append(",\"").append(field.key).append("\":");
    field.value.dump_to(line);
  }
  line += '}';
  logger().log(level, spdlog::string_view_t(line));
}

}  // namespace

void debug(std::string_view event, Fields fields) { write(spdlog::level::debug, event, fields); }
void info(std::string_view event, Fields fields) { write(spdlog::level::info, event, fields); }
void warn(std::string_view event, Fields fields) { write(spdlog::level::warn, event, fields); }
void error(std::string_view event, Fields fields) { write(spdlog::level::err, event, fields); }

bool is_level(std::string_view name) {
  return name == "debug" || name == "info" || name == "warn" || name == "error" || name == "off";
}

void set_level(std::string_view name) {
  logger().set_level(spdlog::level::from_str(std::string(name)));
}

RequestScope::RequestScope(const std::string* request_id)
    : outer_id_(std::exchange(current_request_id, request_id)) {}

RequestScope::~RequestScope() { current_request_id = outer_id_; }

const std::string* RequestScope::current() { return current_request_id; }

}  // namespace sandgate::log
