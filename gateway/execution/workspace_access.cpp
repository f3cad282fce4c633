#include "gateway/execution/workspace_access.h"

#include <algorithm>
#include <unordered_set>

#include "common/id_time.h"
#include "gateway/execution/files/file_store.h"

namespace sandgate::execution {
namespace {

constexpr std::string_view kWorkspacePrefix = "chat-";
constexpr std::string_view kConversationPrefix = "conv_";

bool is_api_key(const Caller& caller) { return !caller.key_id.empty(); }

// The id of the conversation that would own this workspace, or "". Only the database can tell
// whether there is one, since programs also choose names like "chat-" and an id of their own.
std::string conversation_id_for(std::string_view workspace) {
  if (!workspace.starts_with(kWorkspacePrefix)) {
    return {};
  }
  return std::string(kConversationPrefix).append(workspace.substr(kWorkspacePrefix.size()));
}

}  // namespace

Result<executor::WorkspaceRef> WorkspaceAccess::open(const Caller& caller,
                                                     const std::string& name) {
  TRY_OK(executor::check_workspace_name(name));
  if (is_shelf_name(name)) {
    return fail(Code::kForbidden, "This name is kept for the files of /v1/files.", "reserved_name");
  }
  if (name.starts_with(executor::kMachineWorkspacePrefix)) {
    return fail(Code::kForbidden, "This name is kept for the sandboxes of /e2b.", "reserved_name");
  }
  const std::string id = conversation_id_for(name);
  executor::WorkspaceRef workspace{.user_id = caller.user_id, .name = name};
  if (id.empty()) {
    return workspace;
  }
  TRY(const auto conversation, database_.read([&](Transaction& tx) {
    return tx.query_one("SELECT 1 FROM conversations WHERE id = ?1 AND user_id = ?2",
                        {id, caller.user_id});
  }));
  if (conversation && is_api_key(caller)) {
    return fail(Code::kForbidden,
                "This workspace belongs to a web conversation, which an API key cannot open. To "
                "share files with a program, choose a named workspace in the conversation.",
                "conversation_workspace");
  }
  // A page that still shows a deleted conversation must not bring its workspace back.
  if (!conversation && !is_api_key(caller) && time_of_id(id)) {
    TRY(const auto existing, workspaces_.list(caller.user_id));
    if (std::ranges::find(existing, name, &executor::WorkspaceInfo::name) == existing.end()) {
      return fail(Code::kNotFound, "There is no such conversation.", "conversation_not_found");
    }
  }
  return workspace;
}

Result<std::vector<executor::WorkspaceInfo>> WorkspaceAccess::visible_to(const Caller& caller) {
  TRY(auto workspaces, workspaces_.list(caller.user_id));
  std::erase_if(workspaces, [](const auto& workspace) {
    return is_shelf_name(workspace.name) ||
           workspace.name.starts_with(executor::kMachineWorkspacePrefix);
  });
  if (!is_api_key(caller)) {
    return workspaces;
  }
  TRY(const std::vector<Row> rows, database_.read([&](Transaction& tx) {
    return tx.query("SELECT id FROM conversations WHERE user_id = ?1", {caller.user_id});
  }));
  std::unordered_set<std::string> conversations;
  for (const Row& row : rows) {
    conversations.insert(row.text(0));
  }
  std::erase_if(workspaces, [&](const executor::WorkspaceInfo& workspace) {
    return conversations.contains(conversation_id_for(workspace.name));
  });
  return workspaces;
}

}  // namespace sandgate::execution
