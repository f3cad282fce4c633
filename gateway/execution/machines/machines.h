// The sandboxes that E2B's SDKs make. Each belongs to one user, and to anyone else it is kNotFound.
#pragma once

#include <map>

#include "gateway/execution/machines/held_machine.h"

namespace sandgate::execution {

// Thread-safe. Destruction pauses all that run here.
class Machines {
 public:
  // All of these must outlive it.
  struct Parts {
    executor::Sandboxes& sandboxes;
    executor::Workspaces& workspaces;
    credits::Billing& billing;
    SecretStore& secrets;
    Database& database;
    Keyring& keyring;
    const executor::Settings& settings;
    NanoCredits price_per_second = 0;
    std::string node_id;
    bool is_only_node = true;
  };
  enum class Token : std::uint8_t { kAccess, kTraffic };

  static Result<std::unique_ptr<Machines>> open(const Parts& parts);

  [[nodiscard]] const executor::Settings& settings() const { return parts_.settings; }
  // It can be checked without a record, so that only its owner learns that a sandbox has ended.
  [[nodiscard]] std::string token_of(const std::string& id, Token kind) const;

  Result<MachineRecord> create(const Caller& caller, MachineOptions options,
                               const std::string& request_id);
  Result<MachineRecord> find(const Caller& caller, const std::string& id);
  // The oldest first.
  Result<std::vector<MachineRecord>> list(const Caller& caller) {
    return records_.of_user(caller.user_id);
  }
  Result<std::shared_ptr<HeldMachine>> hold(const Caller& caller, const std::string& id);

  // For a caller who has shown its token. One that was created to resume on use is resumed.
  Result<std::shared_ptr<const MachineRun>> reach(const std::string& id,
                                                  const std::string& request_id);
  // Null unless it runs here.
  std::shared_ptr<const MachineRun> run_of(const std::string& id);
  std::vector<std::string> ids_held();
  // Its own variables, and the placeholders of its user's bound secrets.
  Result<Json> environment_of(const MachineRecord& record);

  // Their files go with the user's other workspaces.
  Status erase_user(const std::string& user_id);

 private:
  Machines(const Parts& parts, const SecretKey& token_key);

  std::shared_ptr<HeldMachine> entry_for(const std::string& id);
  Status sweep();
  std::map<std::string, HeldMachine::Rest> take_stock();
  void trim_paused();

  MachineRecords records_;
  executor::FairQueue places_;
  const MachineParts parts_;
  const SecretKey token_key_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<HeldMachine>> held_;
  std::unique_ptr<Periodic> sweeper_;
};

}  // namespace sandgate::execution
