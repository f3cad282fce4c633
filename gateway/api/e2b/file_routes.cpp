// Uploads and downloads. The agent opens each path, so a link leads only where code could go.
#include "common/text.h"
#include "gateway/api/e2b/agent_call.h"
#include "gateway/api/e2b/errors.h"
#include "gateway/api/e2b/routes.h"
#include "gateway/http/form.h"
#include "gateway/http/json_body.h"

namespace sandgate::api::e2b {
namespace {

constexpr std::size_t kMaxFilesOfUpload = 20'000;
constexpr std::size_t kMaxAnswerBytes = 32 * kKiB;
constexpr std::string_view kBinaryType = "application/octet-stream";

Status download(const Run& run, http::Exchange& exchange) {
  const Json request = Json::object({{"path", exchange.query("path")}});
  TRY(AgentCall call, AgentCall::open(run, exchange, {.call = "download", .request = request}));
  const auto begin = [&exchange](std::string_view) {
    // A signed link is on the web chat's origin, where a browser must never show the file.
    exchange.set_header("Content-Disposition", "attachment");
    return write_to_client(exchange, kBinaryType, "");
  };
  const auto pass_on = [&](std::string_view bytes) -> Status {
    TRY_OK(exchange.has_replied() ? Status() : begin(""));
    return write_to_client(exchange, kBinaryType, bytes);
  };
  return call.receive({.on_message = begin, .on_bytes = pass_on});
}

Json metadata_of(const http::Exchange& exchange) {
  constexpr std::string_view kPrefix = "x-metadata-";
  Json metadata = Json::object();
  for (const std::string& name : exchange.header_names()) {
    if (const std::string lower = to_lower(name); lower.starts_with(kPrefix)) {
      metadata.set(lower.substr(kPrefix.size()), exchange.header(name));
    }
  }
  return metadata;
}

// One file at a time. A file whose end does not come is not written.
class Upload {
 public:
  Upload(const Run& run, http::Exchange& exchange) : run_(run), exchange_(exchange) {}

  Result<http::PartSink> begin_file(const std::string& path) {
    TRY_OK(end_file());
    if (path.empty()) {
      return invalid_field("path", "is needed, in the query or as the name of each file");
    }
    const Json request = Json::object({{"path", path}, {"metadata", metadata_}});
    TRY(call_, AgentCall::open(run_, exchange_, {.call = "upload", .request = request}));
    return [&call = *call_](std::string_view bytes) { return call.send_bytes(bytes); };
  }

  Result<Json> finish() {
    TRY_OK(end_file());
    TRY_OK(run_->machine->save());
    return std::move(written_);
  }

 private:
  Status end_file() {
    if (std::optional<AgentCall> call = std::exchange(call_, std::nullopt)) {
      TRY_OK(call->send_end());
      TRY(const std::string answer, call->answer());
      TRY(Json entry,
          http::parse_within_budget(utf8_head(answer, kMaxAnswerBytes), exchange_.memory()));
      written_.push(std::move(entry));
    }
    return {};
  }

  const Run& run_;
  http::Exchange& exchange_;
  const Json metadata_ = metadata_of(exchange_);
  std::optional<AgentCall> call_;
  Json written_ = Json::array();
};

Status upload(const Run& run, http::Exchange& exchange) {
  Upload files(run, exchange);
  const std::string path = exchange.query("path");
  if (http::has_form(exchange)) {
    const auto open_part = [&](const http::FormPart& part) -> Result<http::PartSink> {
      return part.name == "file"
                 ? files.begin_file(path.empty() ? part.filename.value_or("") : path)
                 : http::PartSink([](std::string_view) { return Status(); });
    };
    TRY_OK(http::read_form(exchange, open_part, kMaxFilesOfUpload));
  } else {
    TRY(const http::PartSink sink, files.begin_file(path));
    TRY_OK(exchange.stream_body(sink));
  }
  TRY(const Json written, files.finish());
  exchange.send_json(written);
  return {};
}

}  // namespace

void add_file_routes(execution::Machines& machines, std::int64_t max_bytes, http::Routes& routes) {
  // The SDKs leave the /e2b out of the links that they sign.
  for (const char* pattern : {"/e2b/files", "/files"}) {
    routes.add(into_sandbox(machines, Proof::kTokenOrSignature,
                            {.method = "GET", .pattern = pattern}, download, send_error));
    routes.add(into_sandbox(
        machines, Proof::kTokenOrSignature,
        {.method = "POST", .pattern = pattern, .max_body_bytes = max_bytes, .takes_gzip = true},
        upload, send_error));
  }
}

}  // namespace sandgate::api::e2b
