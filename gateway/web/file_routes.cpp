#include "gateway/web/file_routes.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/config.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "gateway/http/budget.h"
#include "gateway/web/conversions.h"
#include "gateway/web/signed_in_route.h"
#include "gateway/web/table_excerpts.h"

namespace sandgate::web {
namespace {

constexpr std::int64_t kMaxMaskedBytes = 8 * kMiB;

}  // namespace

void FileRoutes::add_routes(http::Routes& routes) {
  const auto add = [&](const char* method, const std::string& rest, const char* summary,
                       Status (FileRoutes::*handle)(http::Exchange&, const Conversation&)) {
    routes.add(conversation_route(*store_, method, rest, summary, std::bind_front(handle, this)));
  };
  add("GET", "/charts/{file}", "A chart of an answer", &FileRoutes::send_copy);
  add("GET", "/files/{file}", "A file as a turn was given it or made it", &FileRoutes::send_copy);
  add("POST", "/excerpts", "The rows of a table that the user can approve for sending",
      &FileRoutes::send_excerpt);

  const auto add_post = [&](const char* pattern, const char* summary, std::int64_t max_body_bytes,
                            Status (FileRoutes::*handle)(http::Exchange&)) {
    http::Route route = signed_in_route("POST", pattern, summary, std::bind_front(handle, this));
    route.max_body_bytes = max_body_bytes;
    routes.add(std::move(route));
  };
  add_post("/web/mask", "Mask the user's secrets in the text of a preview", kMaxMaskedBytes,
           &FileRoutes::mask);
  add_post("/web/previews", "A document's pages, a workbook's cells or a page's masked HTML",
           http::Route::kSmallBody, &FileRoutes::send_preview);
}

Status FileRoutes::send_copy(http::Exchange& exchange, const Conversation& conversation) {
  const std::string& id = exchange.parameter("file");
  TRY(const std::int64_t size, kept_->size_of(conversation, id));
  TRY_OK(exchange.memory().grow(2 * size));  // Sealed, and opened.
  TRY(const KeptFile file, kept_->read(conversation, id));
  // An SVG may hold script. It is inert in an <img>, and these keep it so when opened directly.
  exchange.set_header("Content-Security-Policy",
                      "sandbox; default-src 'none'; style-src 'unsafe-inline'");
  exchange.set_header("Content-Disposition", "attachment");
  exchange.set_header("X-Content-Type-Options", "nosniff");
  exchange.set_header("Cross-Origin-Resource-Policy", "same-origin");
  exchange.send(200, file.mime, file.content);
  return {};
}

Status FileRoutes::send_excerpt(http::Exchange& exchange, const Conversation& conversation) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"path"}));
  TRY(const std::string path, fields.required_text("path"));
  const ExcerptRequest request{.caller = exchange.caller(),
                               .workspace = conversation.workspace(),
                               .paths = {path},
                               .detail = Detail::kValues,
                               .request_id = exchange.request_id(),
                               .should_stop = [&] { return exchange.client_left(); }};
  TRY(const Excerpts excerpts, read_excerpts(*runner_, request));
  exchange.send_json(Json::object({{"lines", Json::strings(labelled_rows(excerpts, path))},
                                   {"cost", format_credits(excerpts.cost)}}));
  return {};
}

Status FileRoutes::mask(http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"text"}));
  TRY(const std::string text, fields.text("text"));
  TRY(const std::string masked, runner_->mask_secrets(exchange.caller(), text));
  exchange.send_json(Json::object({{"text", masked}}));
  return {};
}

Result<std::string> FileRoutes::read_copy(http::Exchange& exchange, const JsonFields& fields) {
  TRY(const std::string conversation_id, fields.required_text("conversation"));
  TRY(const std::string id, fields.required_text("copy"));
  TRY(const Conversation conversation, store_->get(exchange.caller().user_id, conversation_id));
  TRY(const std::int64_t size, kept_->size_of(conversation, id));
  TRY_OK(exchange.memory().grow(2 * size));  // Sealed, and opened.
  TRY(KeptFile file, kept_->read(conversation, id));
  return std::move(file.content);
}

Result<std::string> FileRoutes::read_current(http::Exchange& exchange, const JsonFields& fields) {
  TRY(const std::string workspace, fields.required_text("workspace"));
  TRY(const std::string path, fields.required_text("path"));
  TRY(const std::string raw_path, fields.text("raw_path"));
  TRY_OK(exchange.memory().grow(KeptFiles::kMaxFileBytes));
  return runner_->read_file(exchange.caller(), workspace,
                            raw_path.empty() ? path : percent_decode(raw_path).value_or(""),
                            static_cast<std::size_t>(KeptFiles::kMaxFileBytes));
}

Status FileRoutes::send_preview(http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"path", "workspace", "raw_path", "conversation", "copy"}));
  TRY(const std::string path, fields.required_text("path"));
  TRY(const std::string content,
      body.has("copy") ? read_copy(exchange, fields) : read_current(exchange, fields));
  const std::string ending = to_lower(path.substr(path.rfind('.') + 1));
  if (ending == "html" || ending == "htm") {
    TRY_OK(exchange.memory().grow(3 * std::ssize(content)));  // Masked, repaired, and as JSON.
    TRY(const std::string masked, runner_->mask_secrets(exchange.caller(), content));
    exchange.send_json(Json::object({{"html", repair_utf8(masked)}}));
    return {};
  }
  const ConversionRequest request{
      .caller = exchange.caller(),
      .ending = ending,
      .content = content,
      .request_id = exchange.request_id(),
      .hold_memory = [&](std::int64_t bytes) { return exchange.memory().grow(bytes); },
      .should_stop = [&] { return exchange.client_left(); }};
  TRY(const Json preview, convert_for_preview(*runner_, request));
  exchange.send_json(preview);
  return {};
}

}  // namespace sandgate::web
