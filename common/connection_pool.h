// The connections on which a database reads.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/database_connection.h"
#include "common/waiting.h"

namespace sandgate {

// Lends up to `capacity` connections, which it opens as they are needed. Thread-safe.
class ConnectionPool {
 public:
  using Opener = std::function<Result<std::unique_ptr<DatabaseConnection>>()>;

  ConnectionPool(std::size_t capacity, Opener opener)
      : unlent_(capacity), opener_(std::move(opener)) {}

  // Runs `body` on one snapshot. The reads of one `owner` run one at a time, so that an owner who
  // asks for many waits behind itself and leaves connections for the others. Null sets no owner.
  // Unless it `is_instant`, a fiber's body runs off its loop.
  Status read(const std::string* owner, const Database::Body& body, bool is_instant = false);

 private:
  class Loan;

  std::mutex mutex_;
  Condition returned_;
  std::vector<std::unique_ptr<DatabaseConnection>> idle_;
  std::set<std::string> reading_owners_;
  std::size_t unlent_;
  Opener opener_;
};

// Reports can take seconds, so they have connections of their own and never delay the short reads
// that every request makes.
struct ReaderPools {
  explicit ReaderPools(const ConnectionPool::Opener& opener)
      : short_reads(8, opener), reports(3, opener) {}

  ConnectionPool short_reads;
  ConnectionPool reports;
};

}  // namespace sandgate
