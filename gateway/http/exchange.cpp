#include "gateway/http/exchange.h"

#include "gateway/http/errors.h"
#include "gateway/http/json_body.h"

namespace sandgate::http {
namespace {

struct ErrorTypes {
  std::string_view openai;
  std::string_view anthropic;
};

ErrorTypes types_of(Code code) {
  switch (code) {
    case Code::kUnauthenticated:
      return {"authentication_error", "authentication_error"};
    case Code::kNoCredit:
      return {"insufficient_quota", "billing_error"};
    case Code::kForbidden:
      return {"permission_error", "permission_error"};
    case Code::kNotFound:
      return {"invalid_request_error", "not_found_error"};
    case Code::kTooLarge:
      return {"invalid_request_error", "request_too_large"};
    case Code::kRateLimited:
      return {"rate_limit_error", "rate_limit_error"};
    case Code::kUnavailable:
      return {"server_error", "overloaded_error"};
    case Code::kTimeout:
      return {"server_error", "timeout_error"};
    case Code::kInternal:
    case Code::kCorrupt:
    case Code::kUpstream:
      return {"server_error", "api_error"};
    default:
      return {"invalid_request_error", "invalid_request_error"};
  }
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

Json openai_error(const Error& error) {
  return Json::object({{"error", Json::object({{"message", error.message},
                                               {"type", types_of(error.code).openai},
                                               {"param", text_or_null(error.field)},
                                               {"code", text_or_null(error.reason)}})}});
}

Json anthropic_error(const Error& error) {
  Json body = Json::object({{"type", types_of(error.code).anthropic}, {"message", error.message}});
  if (error.reason == "file_expired") {  // The SDKs have an exception for it.
    body.set("details", Json::object({{"error_code", error.reason}}));
  }
  return Json::object({{"type", "error"}, {"error", std::move(body)}});
}

Result<Json> Exchange::read_json() {
  TRY(const std::string body, read_body());
  return parse_body(body, memory());
}

void Exchange::offer_tags(const Json& metadata, const Json& user) {
  offer_tag("user", user.as_string());
  for (const auto& [name, value] : metadata.members()) {
    offer_tag(name, value.is_number() || value.is_bool() ? value.dump() : value.as_string());
  }
}

void Exchange::send_json(const Json& body, int status) {
  send(status, "application/json", body.dump());
}

void Exchange::begin_events() {
  set_header("X-Accel-Buffering", "no");
  begin_stream("text/event-stream; charset=utf-8");
}

bool Exchange::write_event(std::string_view name, const Json& data, std::string_view id) {
  std::string event;
  if (!id.empty()) {
    event.append("id: ").append(id).append("\n");
  }
  if (!name.empty()) {
    event.append("event: ").append(name).append("\n");
  }
  event += "data: ";
  data.dump_to(event);
  return write(event += "\n\n");
}

bool Exchange::write_keep_alive() { return write(": keep-alive\n\n"); }

}  // namespace sandgate::http
