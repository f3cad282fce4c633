#include "gateway/admin/requests/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/text.h"
#include "common/url.h"

namespace sandgate::requests {
namespace {

std::string first_given(std::initializer_list<std::string> texts) {
  const auto* given = std::ranges::find_if_not(texts, &std::string::empty);
  return given == texts.end() ? "" : *given;
}

std::string traces_url_under(const std::string& base) {
  return base.empty() ? "" : base.substr(0, base.find_last_not_of('/') + 1) + "/v1/traces";
}

}  // namespace

Settings Settings::read(const Config& config) {
  const ConfigSection section = config.section("request_log");
  Settings s;
  s.lifetime = std::llround(
      section.number("keep_days", static_cast<double>(s.lifetime) / kDay, 0, 3650) * kDay);
  s.max_entries = section.integer("max_entries", s.max_entries, 1, 1'000'000'000);
  s.traces_url = first_given({environment("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"),
                              traces_url_under(environment("OTEL_EXPORTER_OTLP_ENDPOINT")),
                              traces_url_under(section.text("otlp_endpoint"))});
  if (!s.traces_url.empty() && !is_web_url(s.traces_url)) {
    section.reject("otlp_endpoint",
                   "(or OTEL_EXPORTER_OTLP_ENDPOINT) must start with http:// or https://");
  }
  s.service_name = first_given({environment("OTEL_SERVICE_NAME"), "sandgate"});
  const std::string headers = first_given({environment("OTEL_EXPORTER_OTLP_TRACES_HEADERS"),
                                           environment("OTEL_EXPORTER_OTLP_HEADERS")});
  for (const std::string_view pair : split(headers, ',')) {
    if (const std::size_t equals = pair.find('='); equals != std::string_view::npos) {
      const std::string value = percent_decode(trim(pair.substr(equals + 1))).value_or("");
      s.traces_headers.push_back(fmt::format("{}: {}", trim(pair.substr(0, equals)), value));
    }
  }
  return s;
}

}  // namespace sandgate::requests
