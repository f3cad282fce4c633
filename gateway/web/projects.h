// Projects, which give conversations shared instructions and files, and personal instructions.
#pragma once

#include <string>
#include <vector>

#include "common/keyring.h"
#include "gateway/http/routes.h"

namespace sandgate::web {

struct Conversation;

struct Project {
  std::string id;
  std::string name;
  std::string instructions;
  bool keep_data_in_sandbox = false;  // How a conversation that joins it starts.

  [[nodiscard]] std::string workspace() const;
};

// A project's conversations share files, which code may have named after private data. So one that
// keeps its data in the sandbox makes the project and all the others do so.
Status spread_privacy(Transaction& tx, const Conversation& conversation);
// The project stops once a person has switched off the last of them.
Status lift_privacy(Transaction& tx, const Conversation& conversation);

// Thread-safe. Everything is sealed with its user's key.
class Projects {
 public:
  Projects(Database& database, Keyring& keyring) : database_(database), keyring_(keyring) {}

  // This object must outlive the routes.
  void add_routes(http::Routes& routes);

  Result<Project> get(const std::string& user_id, const std::string& id);
  // The user's own and the project's, as the model is told them. Empty if there are none.
  Result<std::string> instructions_for(const std::string& user_id, const std::string& project_id);
  Status erase_user(const std::string& user_id);

 private:
  // With the row of the personal instructions, whose id is the user's.
  Result<std::vector<Project>> read(const std::string& user_id, const std::string& only_id = {});
  Status save(http::Exchange& exchange, Project project);

  Status list(http::Exchange& exchange);
  Status create(http::Exchange& exchange);
  Status change(http::Exchange& exchange);
  Status remove(http::Exchange& exchange);
  Status change_personal(http::Exchange& exchange);

  Database& database_;
  Keyring& keyring_;
};

}  // namespace sandgate::web
