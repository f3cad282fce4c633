// Concurrent writes share one transaction and one sync. A thread's lone write is committed by that
// thread, so it pays for no hand-over. The others, and those of fibers, go to the writer's thread.
#pragma once

#include <memory>

#include "common/database_connection.h"

namespace sandgate {

class GroupCommit {
 public:
  explicit GroupCommit(DatabaseConnection& writer);
  ~GroupCommit();

  Status write(const Database::Body& body, Durability durability);

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace sandgate
