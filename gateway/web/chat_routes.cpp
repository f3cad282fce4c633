#include "gateway/web/chat_routes.h"

#include <fmt/core.h>

#include <set>

#include "common/config.h"
#include "common/json_fields.h"
#include "executor/workspace/workspaces.h"
#include "gateway/web/query_number.h"
#include "gateway/web/search.h"
#include "gateway/web/signed_in_route.h"
#include "gateway/web/trimmed_text.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kMaxTitleBytes = 300;
constexpr std::size_t kLargestComparedFile = 16 * kMiB;
constexpr std::int64_t kDefaultPageSize = 50;
constexpr std::int64_t kMaxPageSize = 200;

Result<std::optional<std::string>> read_short_text(const JsonFields& fields, std::string_view key) {
  TRY(std::string text, trimmed_text(fields, key, kMaxTitleBytes));
  return fields.json().has(key) ? std::optional(std::move(text)) : std::nullopt;
}

Result<ConversationChange> read_change(http::Exchange& exchange, Projects& projects) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only(
      {"title", "workspace", "keep_data_in_sandbox", "project_id", "model", "version"}));
  ConversationChange change;
  TRY(change.keep_data_in_sandbox, fields.flag("keep_data_in_sandbox"));
  TRY(change.title, read_short_text(fields, "title"));
  TRY(change.model, read_short_text(fields, "model"));
  TRY(change.version, read_short_text(fields, "version"));
  TRY(change.project_id, read_short_text(fields, "project_id"));
  if (change.project_id && !change.project_id->empty()) {
    TRY(const Project project, projects.get(exchange.caller().user_id, *change.project_id));
    change.named_workspace = project.workspace();
    if (project.keep_data_in_sandbox) {
      change.keep_data_in_sandbox = true;
    }
  }
  TRY(const std::string workspace, fields.text("workspace"));
  if (!workspace.empty()) {
    TRY_OK(executor::check_workspace_name(workspace));
  }
  if (!body["workspace"].is_null()) {
    change.named_workspace = workspace;
  }
  return change;
}

}  // namespace

void ChatRoutes::add_routes(http::Routes& routes) {
  const auto add = [&](const char* method, const std::string& rest, const char* summary,
                       Status (ChatRoutes::*handle)(http::Exchange&)) {
    routes.add(signed_in_route(method, "/web/conversations" + rest, summary,
                               std::bind_front(handle, this)));
  };
  add("GET", "", "List or search conversations", &ChatRoutes::list);
  add("POST", "", "Start a conversation", &ChatRoutes::create);
  add("GET", "/{id}", "A conversation with all its turns", &ChatRoutes::show);
  add("PATCH", "/{id}", "Change a conversation's title, workspace, project or settings",
      &ChatRoutes::change);
  add("DELETE", "/{id}", "Delete a conversation and its own workspace", &ChatRoutes::remove);
}

Result<Conversation> ChatRoutes::addressed(const http::Exchange& exchange) {
  return store_->get(exchange.caller().user_id, exchange.parameter("id"));
}

Status ChatRoutes::list(http::Exchange& exchange) {
  TRY(const auto limit, query_number(exchange, "limit", kDefaultPageSize, 1, kMaxPageSize));
  TRY(const Json page, search_conversations(*store_, {.user_id = exchange.caller().user_id,
                                                      .account_id = exchange.caller().account_id,
                                                      .project_id = exchange.query("project_id"),
                                                      .words = exchange.query("search"),
                                                      .after = exchange.query("after"),
                                                      .limit = static_cast<int>(limit)}));
  exchange.send_json(page);
  return {};
}

Status ChatRoutes::create(http::Exchange& exchange) {
  TRY(const ConversationChange settings, read_change(exchange, *projects_));
  Conversation conversation{.user_id = exchange.caller().user_id};
  settings.apply_to(conversation);
  TRY_OK(store_->create(conversation));
  exchange.send_json(to_json(conversation));
  return {};
}

Status ChatRoutes::show(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  TRY(const std::vector<Turn> turns, store_->turns(conversation, exchange.caller().account_id));
  Json reply = to_json(conversation);
  Json& items = reply.set("turns", Json::array());
  for (const Turn& turn : turns) {
    items.push(to_json(turn));
  }
  exchange.send_json(reply);
  return {};
}

// Copies all of them or none, and replaces no file with another.
Status ChatRoutes::bring_files(const Caller& caller, const std::string& from,
                               const std::string& to) {
  TRY(const auto own, workspaces_->files({caller.user_id, from}, {}));
  if (own.empty()) {
    return {};
  }
  TRY(const auto shared, workspaces_->files({caller.user_id, to}, {}));
  std::set<std::string_view> taken;
  for (const executor::WorkspaceFile& file : shared) {
    taken.insert(file.path);
  }
  const auto are_equal = [&](const std::string& path) {
    const auto ours = code_->read_file(caller, from, path, kLargestComparedFile);
    const auto theirs = code_->read_file(caller, to, path, kLargestComparedFile);
    return ours && theirs && *ours == *theirs;
  };
  for (const executor::WorkspaceFile& file : own) {
    if (taken.contains(file.path) && !are_equal(file.path)) {
      return fail(Code::kConflict,
                  fmt::format("The project has another file named {}. Delete one of the two first.",
                              Json(file.path).dump()),
                  "project_has_file");
    }
  }
  TRY_OK(workspaces_->import_archive({caller.user_id, to}, {}, [&](const executor::ByteSink& sink) {
    return workspaces_->export_zip({caller.user_id, from}, sink);
  }));
  return {};
}

Status ChatRoutes::change(http::Exchange& exchange) {
  TRY(const ConversationChange change, read_change(exchange, *projects_));
  TRY(const Conversation conversation, addressed(exchange));
  if (!change.project_id.value_or("").empty() && conversation.named_workspace.empty()) {
    TRY_OK(bring_files(exchange.caller(), conversation.own_workspace(),
                       change.named_workspace.value_or("")));
  }
  TRY(const Conversation changed, store_->change(conversation, change));
  exchange.send_json(to_json(changed));
  return {};
}

Status ChatRoutes::remove(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  runs_->stop_conversation(conversation.id);
  TRY_OK(code_->close_session(conversation.user_id, conversation.id));
  const auto remove_files = [&]() -> Status {
    const Status removed = workspaces_->remove(
        {.user_id = conversation.user_id, .name = conversation.own_workspace()});
    return removed || removed.error().code == Code::kNotFound ? Status() : removed;
  };
  // The files go first: if that fails, the conversation is still there to be deleted again.
  TRY_OK(remove_files());
  TRY_OK(store_->remove(conversation));
  TRY_OK(remove_files());  // An upload may have ended in between.
  exchange.send_json(Json::object({{"id", conversation.id}, {"deleted", true}}));
  return {};
}

}  // namespace sandgate::web
