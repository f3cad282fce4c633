// The volumes of recently used workspaces, kept in memory under one budget.
#pragma once

#include "executor/workspace/mirror.h"
#include "executor/workspace/stored_workspace.h"

namespace sandgate::workspace {

// Thread-safe. It must outlive its checkouts.
class WarmPool {
 public:
  // Stores a workspace, and gives its writer with the manifest loaded.
  using Creator = std::function<Result<std::unique_ptr<Writer>>()>;

  // A volume that leaves the pool with a session, and counts here only while it is checked out.
  struct Kept {
    std::unique_ptr<Mirror> mirror;
    std::string workspace_id;  // Empty while the workspace is not stored.
    std::int64_t bytes = 0;
  };

  WarmPool(executor::VolumeSource& volumes, const Options& options)
      : volumes_(&volumes), options_(&options) {}

  // Makes room by evicting from the account that holds the most, then waits, then gives
  // kUnavailable. An account that has a checkout gets more only within half of the budget.
  // With `kept`, the volume is taken from there if it has one, and is put there afterwards.
  Result<std::unique_ptr<executor::Checkout>> check_out(std::unique_ptr<Writer> writer,
                                                        const std::string& account_id,
                                                        const std::function<bool()>& should_stop,
                                                        Kept* kept = nullptr);
  // Lends an empty volume. `create` is called only if there is something to save, and is kept until
  // the checkout ends.
  Result<std::unique_ptr<executor::Checkout>> check_out_unstored(
      Creator create, const std::string& account_id, const std::function<bool()>& should_stop,
      Kept* kept);
  // Evicts what has been idle for `max_idle`, and what is over the budget.
  void trim(Millis max_idle);
  // Frees the volume unchecked. One that is in use is freed when its checkout ends.
  void drop(const std::string& workspace_id);

 private:
  class Lent;

  struct Slot {
    // Both are null while it is in use.
    std::shared_ptr<StoredWorkspace> workspace;
    std::unique_ptr<Mirror> mirror;
    std::string account_id;
    std::int64_t bytes = 0;
    std::int64_t last_used_us = 0;
    bool is_dropped = false;
  };

  struct Census {
    std::int64_t bytes = 0;
    std::size_t idle = 0;
    const Slot* oldest_idle = nullptr;
  };

  [[nodiscard]] Census census(std::string_view except_id) const;
  [[nodiscard]] std::int64_t bytes_lent_to(const std::string& account_id) const;
  [[nodiscard]] std::shared_ptr<StoredWorkspace> choose_idle_victim(
      std::string_view except_id) const;
  // Null if the workspace is cold. Either way, give_back() must follow.
  Result<std::unique_ptr<Mirror>> reserve(const std::string& slot_id, const Usage& usage,
                                          const std::string& account_id,
                                          const std::function<bool()>& should_stop);
  // Keeps `mirror`, if there is one, under the id of `workspace`.
  void give_back(const std::string& slot_id, StoredWorkspace* workspace,
                 std::unique_ptr<Mirror> mirror);
  std::unique_ptr<Mirror> take_idle(const std::string& workspace_id);
  void evict(StoredWorkspace& workspace);

  executor::VolumeSource* volumes_;
  const Options* options_;
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::map<std::string, Slot> slots_;
};

}  // namespace sandgate::workspace
