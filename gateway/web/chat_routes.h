// The routes that list, make, change and delete conversations.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/web/projects.h"
#include "gateway/web/runs.h"

namespace sandgate::web {

class ChatRoutes {
 public:
  ChatRoutes(execution::CodeRunner& code, executor::Workspaces& workspaces,
             ConversationStore& store, Projects& projects, Runs& runs)
      : code_(&code),
        workspaces_(&workspaces),
        store_(&store),
        projects_(&projects),
        runs_(&runs) {}

  // This object must outlive the routes.
  void add_routes(http::Routes& routes);

 private:
  Result<Conversation> addressed(const http::Exchange& exchange);

  Status list(http::Exchange& exchange);
  Status create(http::Exchange& exchange);
  Status show(http::Exchange& exchange);
  Status bring_files(const Caller& caller, const std::string& from, const std::string& to);
  Status change(http::Exchange& exchange);
  Status remove(http::Exchange& exchange);

  execution::CodeRunner* code_;
  executor::Workspaces* workspaces_;
  ConversationStore* store_;
  Projects* projects_;
  Runs* runs_;
};

}  // namespace sandgate::web
