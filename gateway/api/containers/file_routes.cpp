// /v1/files: OpenAI's, and Anthropic's for a client that sends `anthropic-version`.
#include <fmt/core.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/text.h"
#include "gateway/api/containers/form_upload.h"
#include "gateway/api/containers/lists.h"
#include "gateway/api/containers/routes.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/files/transfers.h"

namespace sandgate::api {
namespace {

using execution::FileDetails;
using execution::StoredFile;

constexpr Millis kLongestOpenAiLifetime = 30 * kDay;
constexpr Millis kLongestAnthropicLifetime = 90 * kDay;
constexpr std::size_t kMostListedIds = 100;

bool is_anthropic(const http::Exchange& exchange) {
  return !exchange.header("anthropic-version").empty();
}

Json file_json(const http::Exchange& exchange, const StoredFile& file) {
  if (is_anthropic(exchange)) {
    return Json::object(
        {{"id", file.id},
         {"type", "file"},
         {"filename", file.filename},
         {"mime_type", file.mime},
         {"size_bytes", file.size},
         {"created_at", format_time(file.created_at)},
         {"expires_at", file.expires_at ? Json(format_time(*file.expires_at)) : Json()},
         {"downloadable", true}});
  }
  return Json::object({{"id", file.id},
                       {"object", "file"},
                       {"filename", file.filename},
                       {"purpose", file.purpose},
                       {"bytes", file.size},
                       {"created_at", file.created_at / kSecond},
                       {"expires_at", file.expires_at ? Json(*file.expires_at / kSecond) : Json()},
                       {"status", "processed"}});
}

Result<std::optional<Millis>> read_lifetime(const FormUpload& form, std::string_view name,
                                            Millis longest) {
  if (form.field(name).empty()) {
    return std::nullopt;
  }
  const std::int64_t seconds = parse_int(form.field(name)).value_or(0);
  if (seconds < kHour / kSecond || seconds > longest / kSecond) {
    return invalid_field(
        name, fmt::format("must be a number from {} to {}", kHour / kSecond, longest / kSecond));
  }
  return seconds * kSecond;
}

Status read_openai_details(const FormUpload& form, FileDetails& details) {
  details.purpose = form.field("purpose");
  if (!is_one_of(details.purpose,
                 {"assistants", "batch", "fine-tune", "vision", "user_data", "evals"})) {
    return invalid_field("purpose",
                         "must be user_data, assistants, vision, batch, fine-tune or evals");
  }
  TRY(details.lifetime, read_lifetime(form, "expires_after[seconds]", kLongestOpenAiLifetime));
  const std::string_view anchor = form.field("expires_after[anchor]");
  if (!anchor.empty() && (anchor != "created_at" || !details.lifetime)) {
    return invalid_field("expires_after", "must have the anchor created_at, and seconds");
  }
  if (!details.lifetime && details.purpose == "batch") {
    details.lifetime = kLongestOpenAiLifetime;
  }
  return {};
}

Status upload_stored_file(const CodeParts& parts, http::Exchange& exchange) {
  if (!http::has_form(exchange)) {
    return invalid_field("file", "must be sent as multipart/form-data: curl -F file=@PATH");
  }
  FormUpload form(exchange);
  const auto describe = [&]() -> Result<FileDetails> {
    if (!form.has_file()) {
      return invalid_field("file", "is required");
    }
    FileDetails details{.filename = form.filename(), .mime = form.mime(), .purpose = "user_data"};
    if (is_anthropic(exchange)) {
      TRY(details.lifetime, read_lifetime(form, "expires_in_seconds", kLongestAnthropicLifetime));
    } else {
      TRY_OK(read_openai_details(form, details));
    }
    return details;
  };
  using Style = execution::FileIdStyle;
  TRY(const StoredFile file,
      parts.files.add(exchange.caller().user_id,
                      is_anthropic(exchange) ? Style::kAnthropic : Style::kOpenAi, form.file(),
                      describe));
  exchange.send_json(file_json(exchange, file));
  return {};
}

// Those that are not found are left out.
Result<execution::Page<StoredFile>> files_with_ids(const CodeParts& parts,
                                                   const std::string& user_id,
                                                   const std::vector<std::string>& listed) {
  const std::set<std::string, std::greater<>> ids(listed.begin(), listed.end());
  if (ids.size() > kMostListedIds) {
    return invalid_field("ids", fmt::format("may hold at most {} ids", kMostListedIds));
  }
  execution::Page<StoredFile> page;
  for (const std::string& id : ids) {
    if (Result<StoredFile> file = parts.files.get(user_id, id)) {
      page.items.push_back(std::move(*file));
    } else if (file.error().code != Code::kNotFound) {
      return Failure(file.error());
    }
  }
  return page;
}

Status list_stored_files(const CodeParts& parts, http::Exchange& exchange) {
  constexpr PageSizes kAnthropicSizes{.usual = 20, .most = 1000};
  constexpr PageSizes kOpenAiSizes{.usual = 10'000, .most = 10'000};
  const std::string& user_id = exchange.caller().user_id;
  TRY(const execution::PageQuery query,
      read_page_query(exchange, is_anthropic(exchange) ? kAnthropicSizes : kOpenAiSizes));
  const std::vector<std::string> ids = exchange.query_values("ids[]");
  const std::string purpose = exchange.query("purpose");
  execution::Page<StoredFile> page;
  if (!ids.empty()) {
    TRY(page, files_with_ids(parts, user_id, ids));
  } else if (exchange.query("scope_id").empty() && execution::is_id_text(purpose)) {
    TRY(page, parts.files.list(user_id, query, purpose));
  }
  send_page(exchange, page, [&](const StoredFile& file) { return file_json(exchange, file); });
  return {};
}

Status get_stored_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const StoredFile file, parts.files.get(exchange.caller().user_id, exchange.parameter("id")));
  exchange.send_json(file_json(exchange, file));
  return {};
}

Status download_stored_file(const CodeParts& parts, http::Exchange& exchange) {
  const std::string& user_id = exchange.caller().user_id;
  TRY(const StoredFile file, parts.files.get(user_id, exchange.parameter("id")));
  Download reply(exchange, file.filename);
  TRY_OK(reply.set_length(file.size));
  return reply.finish(parts.files.content_of(user_id, file)(reply.sink()));
}

Status delete_stored_file(const CodeParts& parts, http::Exchange& exchange) {
  const std::string& id = exchange.parameter("id");
  TRY_OK(parts.files.remove(exchange.caller().user_id, id));
  exchange.send_json(is_anthropic(exchange)
                         ? Json::object({{"id", id}, {"type", "file_deleted"}})
                         : Json::object({{"id", id}, {"object", "file"}, {"deleted", true}}));
  return {};
}

}  // namespace

void add_file_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes) {
  const std::string one = "/v1/files/{id}";
  routes.add(user_route("POST", "/v1/files", "Store a file", parts, upload_stored_file,
                        quota_bytes + http::Route::kSmallBody));
  routes.add(user_route("GET", "/v1/files", "List stored files", parts, list_stored_files));
  routes.add(user_route("GET", one, "Describe a stored file", parts, get_stored_file));
  routes.add(
      user_route("GET", one + "/content", "Download a stored file", parts, download_stored_file));
  routes.add(user_route("DELETE", one, "Delete a stored file", parts, delete_stored_file));
}

}  // namespace sandgate::api
