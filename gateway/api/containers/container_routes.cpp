// /v1/containers and their files, as OpenAI has them.
#include <fmt/core.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gateway/api/containers/form_upload.h"
#include "gateway/api/containers/lists.h"
#include "gateway/api/containers/routes.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/sandbox_tools.h"
#include "gateway/api/files/transfers.h"

namespace sandgate::api {
namespace {

using execution::Container;
using execution::ContainerFile;

constexpr PageSizes kContainerPageSizes{.usual = 20, .most = 100};
constexpr Millis kUsualContainerLifetime = 20 * kMinute;
constexpr Millis kLongestContainerLifetime = 36'500 * kDay;
constexpr std::size_t kLongestContainerName = 256;

Json container_json(const CodeParts& parts, const Container& container) {
  Json json =
      Json::object({{"id", container.id()},
                    {"object", "container"},
                    {"name", container.name},
                    {"status", "running"},
                    {"created_at", container.created_at / kSecond},
                    {"last_active_at", container.last_active_at / kSecond},
                    {"memory_limit", memory_limit_name(parts.containers.memory_of(container))}});
  if (container.lifetime) {
    json.set("expires_after", Json::object({{"anchor", "last_active_at"},
                                            {"minutes", *container.lifetime / kMinute}}));
  }
  if (container.forbids_network) {
    json.set("network_policy", Json::object({{"type", "disabled"}}));
  }
  return json;
}

Json container_file_json(const Container& container, const ContainerFile& file) {
  return Json::object({{"id", file.id},
                       {"object", "container.file"},
                       {"container_id", container.id()},
                       {"path", std::string(execution::kContainerFolder) + file.path},
                       {"bytes", file.size},
                       {"source", file.is_uploaded ? "user" : "assistant"},
                       {"created_at", file.modified_at / kSecond}});
}

Result<Container> container_in_path(const CodeParts& parts, const http::Exchange& exchange) {
  return parts.containers.open(exchange.caller(), exchange.parameter("id"));
}

Result<Millis> read_container_lifetime(const JsonFields& fields) {
  TRY(const JsonFields expiry, fields.object("expires_after"));
  TRY_OK(expiry.allow_only({"anchor", "minutes"}));
  TRY_OK(read_enum(expiry, "anchor", {"last_active_at"}));
  TRY(const auto minutes, expiry.integer("minutes", 1, kLongestContainerLifetime / kMinute));
  return minutes ? *minutes * kMinute : kUsualContainerLifetime;
}

Status create_container(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(
      fields.allow_only({"name", "expires_after", "file_ids", "memory_limit", "network_policy"}));
  chat::SandboxOptions options;
  TRY_OK(read_container_options(fields, options));
  execution::NewContainer wanted{.memory_bytes = options.memory_bytes,
                                 .forbids_network = options.forbids_network};
  TRY(wanted.name, read_name(fields, "name"));
  if (wanted.name.size() > kLongestContainerName) {
    return invalid_field("name", fmt::format("may have at most {} bytes", kLongestContainerName));
  }
  TRY(wanted.lifetime, read_container_lifetime(fields));

  TRY(const Container container, parts.containers.create(exchange.caller().user_id, wanted));
  const auto furnish = [&]() -> Status {
    TRY_OK(parts.containers.check_network(exchange.caller(), container));
    TRY_OK(parts.containers.files().add_stored(container.workspace, options.file_ids));
    return {};
  };
  if (const Status ready = furnish(); !ready) {
    TRY_OK(parts.containers.remove(container.workspace));
    return ready;
  }
  exchange.send_json(container_json(parts, container));
  return {};
}

Status list_containers(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const execution::PageQuery query, read_page_query(exchange, kContainerPageSizes));
  TRY(const auto page,
      parts.containers.list(exchange.caller().user_id, query, exchange.query("name")));
  send_page(exchange, page, [&](const Container& each) { return container_json(parts, each); });
  return {};
}

Status get_container(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  exchange.send_json(container_json(parts, container));
  return {};
}

Status delete_container(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  TRY_OK(parts.containers.remove(container.workspace));
  exchange.send_json(
      Json::object({{"id", container.id()}, {"object", "container.deleted"}, {"deleted", true}}));
  return {};
}

Result<ContainerFile> copy_stored_file(const CodeParts& parts, const Container& container,
                                       const std::string& file_id) {
  if (file_id.empty()) {
    return invalid_field("file", "or `file_id` is required");
  }
  TRY_OK(parts.files.get(container.workspace.user_id, file_id));
  TRY(auto copies, parts.containers.files().add_stored(container.workspace, {file_id}));
  return copies.empty() ? fail(Code::kNotFound, "The file has just been deleted.", "file_not_found")
                        : Result<ContainerFile>(std::move(copies.front()));
}

Result<ContainerFile> receive_container_file(const CodeParts& parts, const Container& container,
                                             http::Exchange& exchange) {
  if (!http::has_form(exchange)) {
    TRY(const Json body, exchange.read_json());
    TRY(const JsonFields fields, JsonFields::of(body));
    TRY(const std::string file_id, fields.text("file_id"));
    return copy_stored_file(parts, container, file_id);
  }
  // A workspace needs the path before the content, and a form tells it only on the way.
  FormUpload form(exchange);
  ContainerFile file;
  const auto place = [&](const executor::ByteSource& content) -> Status {
    if (form.has_file()) {
      TRY(file, parts.containers.files().add(container.workspace, form.filename(), content));
    } else {
      TRY(file, copy_stored_file(parts, container, std::string(form.field("file_id"))));
    }
    return {};
  };
  TRY_OK(parts.files.spool(container.workspace.user_id, form.file(), place));
  return file;
}

Status add_container_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(Container container, container_in_path(parts, exchange));
  TRY(const ContainerFile file, receive_container_file(parts, container, exchange));
  parts.containers.note_use(container);
  exchange.send_json(container_file_json(container, file));
  return {};
}

Status list_container_files(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  TRY(const execution::PageQuery query, read_page_query(exchange, kContainerPageSizes));
  TRY(const auto page, parts.containers.files().list(container.workspace, query));
  send_page(exchange, page,
            [&](const ContainerFile& file) { return container_file_json(container, file); });
  return {};
}

Status get_container_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  TRY(const ContainerFile file,
      parts.containers.files().get(container.workspace, exchange.parameter("file")));
  exchange.send_json(container_file_json(container, file));
  return {};
}

Status download_container_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  TRY(const ContainerFile file,
      parts.containers.files().get(container.workspace, exchange.parameter("file")));
  return download_file(parts.workspaces, container.workspace, file.path, exchange);
}

Status delete_container_file(const CodeParts& parts, http::Exchange& exchange) {
  TRY(const Container container, container_in_path(parts, exchange));
  const std::string& id = exchange.parameter("file");
  TRY_OK(parts.containers.files().remove(container.workspace, id));
  exchange.send_json(
      Json::object({{"id", id}, {"object", "container.file.deleted"}, {"deleted", true}}));
  return {};
}

}  // namespace

void add_container_routes(const CodeParts& parts, std::int64_t quota_bytes, http::Routes& routes) {
  const std::string one = "/v1/containers/{id}";
  const std::string file = one + "/files/{file}";
  routes.add(user_route("POST", "/v1/containers", "Make a container", parts, create_container));
  routes.add(user_route("GET", "/v1/containers", "List containers", parts, list_containers));
  routes.add(user_route("GET", one, "Describe a container", parts, get_container));
  routes.add(user_route("DELETE", one, "Delete a container", parts, delete_container));
  routes.add(user_route("POST", one + "/files", "Put a file into a container", parts,
                        add_container_file, quota_bytes + http::Route::kSmallBody));
  routes.add(
      user_route("GET", one + "/files", "List a container's files", parts, list_container_files));
  routes.add(user_route("GET", file, "Describe a container's file", parts, get_container_file));
  routes.add(user_route("GET", file + "/content", "Download a container's file", parts,
                        download_container_file));
  routes.add(user_route("DELETE", file, "Delete a container's file", parts, delete_container_file));
}

}  // namespace sandgate::api
