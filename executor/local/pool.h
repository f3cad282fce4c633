// Keeps an executor alive, and a few unused sandboxes of each kind started.
#pragma once

#include <memory>

#include "executor/local/connection.h"

namespace sandgate::executor {

// Thread-safe.
class Pool {
 public:
  // Starts the executor, but waits for no sandbox. `settings` must outlive the pool.
  explicit Pool(const Settings& settings);
  ~Pool();

  // The live executor, which is started now if the last one has died.
  Result<std::shared_ptr<Connection>> connection();
  // A ready sandbox of that executor which has never had a job.
  Result<std::unique_ptr<Sandbox>> claim(Connection& connection, Runner runner,
                                         const RunObserver& observer);
  // For a claim that will not be retired for a long time.
  void refill_soon();
  // Tears a used sandbox down, and replaces it, off the caller's time.
  void retire(std::unique_ptr<Sandbox> sandbox);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandgate::executor
