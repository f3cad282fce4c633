#include "gateway/web/projects.h"

#include <fmt/core.h>

#include "common/json_fields.h"
#include "gateway/web/conversation_rows.h"
#include "gateway/web/conversation_store.h"
#include "gateway/web/signed_in_route.h"
#include "gateway/web/trimmed_text.h"

namespace sandgate::web {
namespace {

constexpr std::int64_t kMostProjects = 200;
constexpr std::size_t kLongestProjectName = 300;
constexpr std::size_t kLongestInstructions = 32 * kKiB;

Json project_json(const Project& project) {
  return Json::object({{"id", project.id},
                       {"name", project.name},
                       {"instructions", project.instructions},
                       {"keep_data_in_sandbox", project.keep_data_in_sandbox},
                       {"workspace", project.workspace()}});
}

}  // namespace

std::string Project::workspace() const { return "project-" + id.substr(id.find('_') + 1); }

Status spread_privacy(Transaction& tx, const Conversation& conversation) {
  if (conversation.keep_data_in_sandbox && !conversation.project_id.empty()) {
    TRY_OK(tx.execute("UPDATE web_projects SET keeps_data = 1 WHERE id = ?1",
                      {conversation.project_id}));
    TRY_OK(
        tx.execute("UPDATE conversations SET keeps_data = 1 WHERE user_id = ?1 AND project_id = ?2",
                   {conversation.user_id, conversation.project_id}));
  }
  return {};
}

Status lift_privacy(Transaction& tx, const Conversation& conversation) {
  TRY_OK(tx.execute(
      "UPDATE web_projects SET keeps_data = 0 WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM "
      "conversations WHERE user_id = ?1 AND project_id = ?2 AND keeps_data = 1)",
      {conversation.user_id, conversation.project_id}));
  return {};
}

void Projects::add_routes(http::Routes& routes) {
  const auto add = [&](const char* method, const char* pattern, const char* summary,
                       Status (Projects::*handle)(http::Exchange&)) {
    routes.add(signed_in_route(method, pattern, summary, std::bind_front(handle, this)));
  };
  add("GET", "/web/projects", "List projects, and show the personal instructions", &Projects::list);
  add("POST", "/web/projects", "Make a project", &Projects::create);
  add("PATCH", "/web/projects/{id}", "Change a project's name or instructions", &Projects::change);
  add("DELETE", "/web/projects/{id}", "Delete a project, and keep its conversations and files",
      &Projects::remove);
  add("PUT", "/web/instructions", "Set the personal instructions", &Projects::change_personal);
}

Result<std::vector<Project>> Projects::read(const std::string& user_id,
                                            const std::string& only_id) {
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query(
        "SELECT id, sealed, keeps_data FROM web_projects "
        "WHERE user_id = ?1 AND (?2 = '' OR id = ?2) ORDER BY id",
        {user_id, only_id});
  }));
  TRY(const SecretKey key, keyring_.key_of(user_id));
  std::vector<Project> projects;
  for (const Row& row : rows) {
    TRY(const Json stored, RowCipher(key, row.text(0)).open("project", row.blob(1)));
    projects.push_back({row.text(0), stored["name"].as_string(), stored["instructions"].as_string(),
                        row.integer(2) != 0});
  }
  return projects;
}

Result<Project> Projects::get(const std::string& user_id, const std::string& id) {
  TRY(std::vector<Project> found, read(user_id, id));
  if (found.empty() || id.empty() || id == user_id) {
    return no_such("project");
  }
  return std::move(found.front());
}

Result<std::string> Projects::instructions_for(const std::string& user_id,
                                               const std::string& project_id) {
  std::string text;
  for (const std::string& id : {user_id, project_id}) {
    TRY(const std::vector<Project> found, id.empty() ? std::vector<Project>() : read(user_id, id));
    if (!found.empty() && !found.front().instructions.empty()) {
      text += fmt::format("\n\nThe user's instructions for {}:\n{}",
                          id == user_id ? "all their conversations" : "this project",
                          found.front().instructions);
    }
  }
  return text;
}

Status Projects::erase_user(const std::string& user_id) {
  TRY_OK(database_.write([&](Transaction& tx) {
    return tx.execute("DELETE FROM web_projects WHERE user_id = ?1", {user_id});
  }));
  return {};
}

Status Projects::save(http::Exchange& exchange, Project project) {
  const std::string& user_id = exchange.caller().user_id;
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"name", "instructions"}));
  TRY(project.name, trimmed_text(fields, "name", kLongestProjectName, project.name));
  TRY(project.instructions,
      trimmed_text(fields, "instructions", kLongestInstructions, project.instructions));
  if (project.name.empty() && project.id != user_id) {
    return invalid_field("name", "is required");
  }
  TRY(const SecretKey key, keyring_.key_of(user_id));
  const std::string sealed = RowCipher(key, project.id).close("project", project_json(project));
  TRY_OK(database_.write([&](Transaction& tx) -> Status {
    TRY(const auto others,
        tx.query_one(
            "SELECT COUNT(*) FROM web_projects WHERE user_id = ?1 AND id <> ?1 AND id <> ?2",
            {user_id, project.id}));
    if (others && others->integer(0) >= kMostProjects && project.id != user_id) {
      return fail(Code::kTooLarge, fmt::format("You can have {} projects.", kMostProjects),
                  "too_many_projects");
    }
    TRY_OK(
        tx.execute("INSERT INTO web_projects (id, user_id, sealed) VALUES (?1, ?2, ?3) "
                   "ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed",
                   {project.id, user_id, Blob{sealed}}));
    return {};
  }));
  exchange.send_json(project.id == user_id ? Json::object({{"instructions", project.instructions}})
                                           : project_json(project));
  return {};
}

Status Projects::list(http::Exchange& exchange) {
  TRY(const std::vector<Project> projects, read(exchange.caller().user_id));
  Json reply = Json::object({{"data", Json::array()}, {"personal_instructions", ""}});
  for (const Project& project : projects) {
    if (project.id == exchange.caller().user_id) {
      reply.set("personal_instructions", project.instructions);
    } else {
      reply.slot("data").push(project_json(project));
    }
  }
  exchange.send_json(reply);
  return {};
}

Status Projects::create(http::Exchange& exchange) { return save(exchange, {.id = new_id("proj")}); }

Status Projects::change(http::Exchange& exchange) {
  TRY(Project project, get(exchange.caller().user_id, exchange.parameter("id")));
  return save(exchange, std::move(project));
}

Status Projects::change_personal(http::Exchange& exchange) {
  return save(exchange, {.id = exchange.caller().user_id});
}

Status Projects::remove(http::Exchange& exchange) {
  const std::string& user_id = exchange.caller().user_id;
  TRY(const Project project, get(user_id, exchange.parameter("id")));
  TRY_OK(database_.write([&](Transaction& tx) -> Result<std::int64_t> {
    TRY_OK(tx.execute(
        "UPDATE conversations SET project_id = '' WHERE user_id = ?1 AND project_id = ?2",
        {user_id, project.id}));
    return tx.execute("DELETE FROM web_projects WHERE id = ?1", {project.id});
  }));
  exchange.send_json(Json::object({{"id", project.id}, {"deleted", true}}));
  return {};
}

}  // namespace sandgate::web
