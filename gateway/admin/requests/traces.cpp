#include "gateway/admin/requests/traces.h"

#include <fmt/core.h>

#include <array>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/admin/requests/store.h"
#include "gateway/base/version.h"

namespace sandgate::requests {
namespace {

constexpr std::size_t kTraceIdBytes = 16;
constexpr std::size_t kSpanIdBytes = 8;
enum class SpanKind : std::uint8_t { kInternal = 1, kServer = 2, kClient = 3 };

// Where the conventions have a name for a provider that differs from ours.
constexpr auto kProviderNames =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"gemini", "gcp.gemini"},
                                                                  {"google", "gcp.gemini"},
                                                                  {"vertex", "gcp.vertex_ai"},
                                                                  {"bedrock", "aws.bedrock"},
                                                                  {"azure", "azure.ai.openai"},
                                                                  {"mistral", "mistral_ai"},
                                                                  {"xai", "x_ai"}});

struct Parent {
  std::string trace_id;
  std::string span_id;
  bool is_sampled = true;
};

std::optional<Parent> parse_traceparent(std::string_view header) {
  const std::vector<std::string_view> parts = split(header, '-');
  const auto is_id = [](std::string_view hex, std::size_t bytes) {
    return hex.size() == 2 * bytes && from_hex(hex) &&
           hex.find_first_not_of('0') != std::string_view::npos;
  };
  if (parts.size() < 4 || parts[0] == "ff" || !is_id(parts[1], kTraceIdBytes) ||
      !is_id(parts[2], kSpanIdBytes)) {
    return std::nullopt;
  }
  const std::string flags = from_hex(parts[3]).value_or("");
  return flags.size() == 1 ? std::optional(Parent{to_lower(parts[1]), to_lower(parts[2]),
                                                  (flags.front() & 1) != 0})
                           : std::nullopt;
}

// Those that are empty are left out.
void add_attributes(Json& owner, std::initializer_list<JsonField> fields) {
  for (const auto& [key, value] : fields) {
    if (value.is_int() || !value.as_string().empty()) {
      Json typed = value.is_int() ? Json::object({{"intValue", value.dump()}})
                                  : Json::object({{"stringValue", value}});
      owner.slot("attributes").push(Json::object({{"key", key}, {"value", std::move(typed)}}));
    }
  }
}

void add_usage(Json& span, const TokenUsage& usage) {
  add_attributes(span, {{"gen_ai.usage.input_tokens", usage.total_input()},
                        {"gen_ai.usage.output_tokens", usage.output}});
}

void mark_failed(Json& span, const std::string& code, const std::string& message) {
  constexpr int kError = 2;
  if (!code.empty()) {
    add_attributes(span, {{"error.type", code}});
    span.set("status", Json::object({{"code", kError}, {"message", message}}));
  }
}

class Trace {
 public:
  Trace(const RequestNotes& notes, Json& spans)
      : notes_(notes),
        spans_(spans),
        parent_(parse_traceparent(notes.traceparent)
                    .value_or(Parent{to_hex(random_bytes(kTraceIdBytes))})) {}

  void write() {
    Json& root = add_span(notes_.route, SpanKind::kServer, notes_.began_us, notes_.ended_us);
    add_attributes(root, {{"http.response.status_code", notes_.status},
                          {"gen_ai.request.model", notes_.requested_model},
                          {"gen_ai.response.model", notes_.model},
                          {"user.id", notes_.caller.user_id},
                          {"sandgate.request_id", notes_.id},
                          {"sandgate.account_id", notes_.caller.account_id},
                          {"sandgate.key_id", notes_.caller.key_id},
                          {"sandgate.route_reason", notes_.route_reason},
                          {"sandgate.cost", format_credits(notes_.cost)}});
    for (const auto& [name, value] : notes_.caller.tags.all()) {
      add_attributes(root, {{"sandgate.tag." + name, value}});
    }
    mark_failed(root, error_code_of(notes_), "");
    parent_.span_id = root["spanId"].as_string();
    for (const RequestNotes::Attempt& attempt : notes_.attempts) {
      write(attempt);
    }
    for (const RequestNotes::Execution& run : notes_.executions) {
      Json& span =
          add_span("execute_tool run_code", SpanKind::kInternal, run.began_us, run.ended_us);
      add_attributes(span, {{"gen_ai.operation.name", "execute_tool"},
                            {"gen_ai.tool.name", "run_code"},
                            {"sandgate.language", run.language},
                            {"sandgate.status", run.status}});
    }
  }

 private:
  void write(const RequestNotes::Attempt& attempt) {
    const std::size_t slash = attempt.model.find('/');
    const std::string model = attempt.model.substr(slash + 1);
    std::string_view provider = std::string_view(attempt.model).substr(0, slash);
    for (const auto& [ours, theirs] : kProviderNames) {
      provider = provider == ours ? theirs : provider;
    }
    const bool is_media = notes_.route.contains("/images/") || notes_.route.contains("/audio/");
    const char* usual = is_media ? "generate_content" : "chat";
    const char* operation = notes_.route.ends_with("/embeddings") ? "embeddings" : usual;
    Json& span = add_span(fmt::format("{} {}", operation, model), SpanKind::kClient,
                          attempt.began_us, attempt.ended_us);
    add_attributes(span, {{"gen_ai.operation.name", operation},
                          {"gen_ai.provider.name", provider},
                          {"gen_ai.request.model", model}});
    if (attempt.usage) {
      add_usage(span, *attempt.usage);
    }
    mark_failed(span, attempt.error_code, attempt.error);
  }

  Json& add_span(const std::string& name, SpanKind kind, std::int64_t began_us,
                 std::int64_t ended_us) {
    const auto unix_nanoseconds = [this](std::int64_t time_us) {
      constexpr std::int64_t kThousand = 1000;
      return std::to_string((notes_.began_at * kThousand + time_us - notes_.began_us) * kThousand);
    };
    return spans_.push(Json::object({{"traceId", parent_.trace_id},
                                     {"spanId", to_hex(random_bytes(kSpanIdBytes))},
                                     {"parentSpanId", parent_.span_id},
                                     {"name", name},
                                     {"kind", static_cast<int>(kind)},
                                     {"startTimeUnixNano", unix_nanoseconds(began_us)},
                                     {"endTimeUnixNano", unix_nanoseconds(ended_us)}}));
  }

  const RequestNotes& notes_;
  Json& spans_;
  Parent parent_;
};

}  // namespace

bool is_sampled(const RequestNotes& notes) {
  return parse_traceparent(notes.traceparent).value_or(Parent{}).is_sampled;
}

Json export_request(std::span<const RequestNotes> requests, const std::string& service_name) {
  Json body;
  Json& of_service = body.slot("resourceSpans").push(Json::object());
  add_attributes(of_service.slot("resource"),
                 {{"service.name", service_name}, {"service.version", base::version()}});
  Json& of_scope = of_service.slot("scopeSpans")
                       .push(Json::object({{"scope", Json::object({{"name", "sandgate"}})}}));
  Json& spans = of_scope.slot("spans");
  for (const RequestNotes& notes : requests) {
    Trace(notes, spans).write();
  }
  return body;
}

}  // namespace sandgate::requests
