// One machine's life on this node: it starts, pauses and ends it, and pays for its time.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "common/periodic.h"
#include "executor/local/queue.h"
#include "executor/sandboxes.h"
#include "executor/settings.h"
#include "gateway/execution/machines/machine_records.h"
#include "gateway/execution/machines/meter.h"
#include "gateway/execution/secrets/secrets.h"

namespace sandgate::execution {

// What all machines share. It must outlive them.
struct MachineParts {
  executor::Sandboxes& sandboxes;
  executor::Workspaces& workspaces;
  credits::Billing& billing;
  SecretStore& secrets;
  MachineRecords& records;
  executor::FairQueue& places;  // Of those that run.
  const executor::Settings& settings;
  NanoCredits price_per_second = 0;
  std::string node_id;
};

// A machine from its start or resumption to its next stop.
struct MachineRun {
  MachineRecord record;
  std::shared_ptr<executor::Machine> machine;
  std::atomic<bool> is_over = false;
};

Failure machine_not_found(std::string_view id);
Failure runs_elsewhere();
Status remove_home(executor::Workspaces& workspaces, const std::string& user_id,
                   const std::string& id);

// Thread-safe. The stored record decides, since other nodes change it too. Destruction pauses it.
class HeldMachine {
 public:
  HeldMachine(const MachineParts& parts, std::string id) : parts_(parts), id_(std::move(id)) {}
  HeldMachine(const HeldMachine&) = delete;
  HeldMachine& operator=(const HeldMachine&) = delete;
  ~HeldMachine();

  Result<MachineRecord> create(const Caller& caller, MachineOptions options,
                               const std::string& request_id);
  // Resumes one that is paused. One that runs gets `timeout` only if that is later than its own.
  Result<MachineRecord> connect(const Caller& caller, Millis timeout,
                                const std::string& request_id);
  Status set_timeout(Millis timeout);
  // kConflict if it is paused already.
  Status pause(bool keeps_memory, std::optional<Millis> retention);
  Status kill();

  // Null unless it runs here.
  [[nodiscard]] std::shared_ptr<const MachineRun> run() const;

  struct Rest {
    Millis since = 0;
    std::int64_t bytes = 0;
    std::string account_id;
  };
  // Of one that is paused with its memory.
  [[nodiscard]] std::optional<Rest> rest() const;
  // Leaves one that is paused only its files.
  void drop_memory();

 private:
  Result<MachineRecord> load();
  Status start(MachineRecord& record, bool is_new, const std::string& request_id);
  Status provide_machine(const MachineRecord& record);
  void tick();
  Status follow_record();
  Status stop(bool keeps_memory, Millis retention);
  Status end_run(Millis at, std::optional<Rest> rest = {});
  Status destroy(const std::string& user_id);
  void publish(std::shared_ptr<MachineRun> run, std::optional<Rest> rest);

  const MachineParts& parts_;
  const std::string id_;

  std::mutex mutex_;  // For a whole step of its life, which can take seconds.
  std::shared_ptr<executor::Machine> machine_;
  std::unique_ptr<executor::FairQueue::Slot> place_;
  std::optional<Meter> meter_;
  UnixMillis end_at_ = 0;
  UnixMillis started_at_ = 0;  // Of its last run here. A record with another has run elsewhere.
  Millis next_record_check_ = 0;

  mutable std::mutex state_mutex_;  // These two are changed under both.
  std::shared_ptr<MachineRun> run_;
  std::optional<Rest> rest_;

  std::unique_ptr<Periodic> ticks_;
};

}  // namespace sandgate::execution
