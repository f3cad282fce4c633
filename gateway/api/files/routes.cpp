// /v1/workspaces: listing, upload, download, export and import.
#include <fmt/core.h>

#include <algorithm>

#include "common/config.h"
#include "common/text.h"
#include "gateway/api/executions/code_routes.h"
#include "gateway/api/files/transfers.h"
#include "gateway/execution/mime.h"
#include "gateway/execution/workspace_access.h"
#include "gateway/http/budget.h"

namespace sandgate::api {
namespace {

using executor::ByteSink;
using executor::WorkspaceFile;
using executor::WorkspaceRef;

constexpr std::int64_t kDefaultPageSize = 1000;
constexpr std::int64_t kMaxPageSize = 10'000;
// An export and a page of a list both keep every entry until the client has read the last byte.
constexpr std::int64_t kMemoryPerEntry = 1024;
constexpr std::int64_t kCopiesOfPath = 3;

Result<WorkspaceRef> workspace_of(const CodeParts& parts, const http::Exchange& exchange) {
  return parts.access.open(exchange.caller(), exchange.parameter("name"));
}

Status hold_memory_for(const std::vector<WorkspaceFile>& files, http::Exchange& exchange) {
  std::int64_t bytes = 0;
  for (const WorkspaceFile& file : files) {
    bytes +=
        kMemoryPerEntry + kCopiesOfPath * (std::ssize(file.path) + std::ssize(file.link_target));
  }
  return exchange.memory().grow(bytes);
}

Result<std::size_t> page_size(const http::Exchange& exchange) {
  const std::string text = exchange.query("limit");
  const std::int64_t size = text.empty() ? kDefaultPageSize : parse_int(text).value_or(0);
  if (size < 1 || size > kMaxPageSize) {
    return invalid_field("limit", fmt::format("must be a number from 1 to {}", kMaxPageSize));
  }
  return static_cast<std::size_t>(size);
}

Json page(Json data, const std::optional<std::string>& next) {
  return Json::object({{"data", std::move(data)},
                       {"has_more", next.has_value()},
                       {"next", next ? Json(*next) : Json()}});
}

// A path that code made need not be UTF-8, and JSON would change it. No path starts with a slash.
std::string to_cursor(const std::string& path) {
  return is_valid_utf8(path) ? path : "/" + percent_encode(path);
}

std::string from_cursor(const std::string& cursor) {
  return cursor.starts_with('/') ? percent_decode(cursor.substr(1)).value_or(cursor) : cursor;
}

// A route's own parameter is always UTF-8, so `raw_path` stands in for a path that is not.
std::string path_of(const http::Exchange& exchange) {
  const std::string raw_path = exchange.query("raw_path");
  return raw_path.empty() ? exchange.parameter("path") : raw_path;
}

executor::ByteSource body_of(const CodeParts& parts, http::Exchange& exchange) {
  return [&parts, &exchange](const ByteSink& sink) -> Status {
    // Stored as it is, a form would be a broken file under the right name.
    if (to_lower(exchange.header("Content-Type")).starts_with("multipart/form-data")) {
      return fail(Code::kInvalid,
                  "Send the file's bytes as the body, not as a form: curl -T FILE URL.",
                  "multipart_upload");
    }
    TRY_OK(exchange.stream_body(within_memory_budget(exchange, sink)));
    // The workspace's conversation may have been deleted while the bytes came.
    TRY_OK(workspace_of(parts, exchange));
    return {};
  };
}

Status list_workspaces(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const std::size_t size, page_size(exchange));
  TRY(auto workspaces, parts.access.visible_to(exchange.caller()));
  const std::string after = exchange.query("after");
  std::erase_if(workspaces, [&](const auto& workspace) { return workspace.name <= after; });
  std::optional<std::string> next;
  if (workspaces.size() > size) {
    workspaces.resize(size);
    next = workspaces.back().name;
  }
  TRY_OK(exchange.memory().grow(std::ssize(workspaces) * kMemoryPerEntry));
  Json data = Json::array();
  for (const executor::WorkspaceInfo& workspace : workspaces) {
    data.push(
        Json::object({{"name", workspace.name},
                      {"bytes", workspace.bytes},
                      {"entries", workspace.entries},
                      {"created_at", format_time(workspace.created_at)},
                      {"updated_at", format_time(workspace.updated_at)},
                      {"expires_at",
                       workspace.expires_at ? Json(format_time(*workspace.expires_at)) : Json()}}));
  }
  exchange.send_json(page(std::move(data), next));
  return {};
}

Status delete_workspace(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  TRY_OK(parts.workspaces.remove(workspace));
  exchange.send_json(Json::object({{"name", exchange.parameter("name")}, {"deleted", true}}));
  return {};
}

Status list_files(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  TRY(const std::size_t size, page_size(exchange));
  const std::string folders = exchange.query("folders");
  if (!folders.empty() && folders != "true" && folders != "false") {
    return invalid_field("folders", "must be true or false");
  }
  const executor::FileQuery query{.prefix = exchange.query("prefix"),
                                  .after = from_cursor(exchange.query("after")),
                                  .limit = size + 1,
                                  .with_folders = folders == "true"};
  TRY(auto files, parts.workspaces.files(workspace, query));
  TRY_OK(hold_memory_for(files, exchange));
  std::optional<std::string> next;
  if (files.size() > size) {
    files.pop_back();
    next = to_cursor(files.back().path);
  }
  Json data = Json::array();
  for (const WorkspaceFile& file : files) {
    data.push(to_json(file));
  }
  exchange.send_json(page(std::move(data), next));
  return {};
}

Status upload(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  TRY(const executor::IfExists if_exists, if_exists_of(exchange));
  TRY(const executor::WrittenFile written,
      parts.workspaces.write(workspace, exchange.parameter("path"), body_of(parts, exchange),
                             if_exists));
  Json reply = to_json(written.file);
  reply.set("replaced", written.replaced);
  exchange.send_json(reply);
  return {};
}

Status download(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  return download_file(parts.workspaces, workspace, path_of(exchange), exchange);
}

Status delete_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  const std::string path = path_of(exchange);
  TRY_OK(parts.workspaces.remove_file(workspace, path));
  exchange.send_json(Json::object({{"path", repair_utf8(path)}, {"deleted", true}}));
  return {};
}

Status export_zip(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  TRY_OK(exchange.memory().grow(kDownloadMemory));
  executor::FileQuery query{.limit = kDefaultPageSize, .with_folders = true};
  while (true) {
    TRY(const auto files, parts.workspaces.files(workspace, query));
    TRY_OK(hold_memory_for(files, exchange));
    if (files.size() < query.limit) {
      break;
    }
    query.after = files.back().path;
  }
  Download reply(exchange, workspace.name + ".zip");
  return reply.finish(parts.workspaces.export_zip(workspace, reply.sink()));
}

Status import_archive(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const WorkspaceRef workspace, workspace_of(parts, exchange));
  const executor::ImportOptions options{
      .folder = exchange.query("folder"),
      .name_encoding = exchange.query("encoding"),
      .hold_memory = [&](std::int64_t bytes) { return exchange.memory().grow(bytes); }};
  TRY(const executor::ImportSummary summary,
      parts.workspaces.import_archive(workspace, options, body_of(parts, exchange)));
  exchange.send_json(Json::object({{"files", summary.files},
                                   {"bytes", summary.bytes},
                                   {"replaced", Json::strings(summary.replaced)}}));
  return {};
}

}  // namespace

Result<executor::IfExists> if_exists_of(const http::Exchange& exchange) {
  const std::string_view condition = exchange.header("If-None-Match");
  if (!condition.empty() && condition != "*") {
    return invalid_field("If-None-Match", "can only be *, since nothing here has an ETag");
  }
  return condition.empty() ? executor::IfExists::kReplace : executor::IfExists::kRefuse;
}

Json to_json(const WorkspaceFile& file) {
  const bool is_link = file.kind == executor::FileKind::kLink;
  const bool is_folder = file.kind == executor::FileKind::kFolder;
  Json json = Json::object({{"path", file.path},
                            {"type", is_link ? "link" : (is_folder ? "folder" : "file")},
                            {"size", file.size},
                            {"mime", is_folder ? "inode/directory" : execution::mime_of(file.path)},
                            {"mode", fmt::format("{:04o}", file.mode)},
                            {"modified_at", format_time(file.modified_at)}});
  if (!is_valid_utf8(file.path)) {
    json.set("raw_path", percent_encode(file.path, "/"));
  }
  if (is_link) {
    json.set("target", file.link_target);
  }
  return json;
}

void add_workspace_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes) {
  // The quota speaks for itself, and an archive's headers take room too.
  const std::int64_t max_body = 2 * quota_bytes;
  const std::string one = "/v1/workspaces/{name}";
  const std::string file = one + "/files/{path...}";
  routes.add(user_route("GET", "/v1/workspaces", "List workspaces", parts, list_workspaces));
  routes.add(user_route("DELETE", one, "Delete a workspace", parts, delete_workspace));
  routes.add(user_route("GET", one + "/files", "List a workspace's files", parts, list_files));
  routes.add(user_route("PUT", file, "Upload a file", parts, upload, max_body));
  routes.add(user_route("GET", file, "Download a file", parts, download));
  routes.add(user_route("DELETE", file, "Delete a file or a folder", parts, delete_file));
  routes.add(user_route("GET", one + "/export", "Download a workspace as zip", parts, export_zip));
  routes.add(user_route("POST", one + "/import", "Unpack a zip or tar archive into a workspace",
                        parts, import_archive, max_body));
}

}  // namespace sandgate::api
