#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/request_notes.h"

namespace sandgate::log {
namespace {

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
  if (const RequestNotes* request = RequestNotes::current()) {
    line += R"(,"request_id":)";
    Json(request->id).dump_to(line);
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

}  // namespace sandgate::log
