// What a running server has learned. Requests read it from memory and report to it without waiting.
// It follows the database, which other nodes and commands write to as well.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "common/periodic.h"
#include "router/learning/experience_store.h"

namespace sandgate::router {

struct Knowledge {
  std::shared_ptr<const Experience> experience;  // Null for an account that has none.
  std::shared_ptr<const Trials> trials;
};

// Thread-safe.
class Learning {
 public:
  static Result<std::unique_ptr<Learning>> open(Database& database);
  explicit Learning(Database& database) : database_(database) {}
  ~Learning();

  [[nodiscard]] Knowledge known_to(const std::string& account_id) const;
  // It is stored a moment later, or dropped if very many wait.
  void report(RoutedRequest request);
  // As ExperienceStore::judge().
  Result<bool> judge(const std::string& account_id, const std::string& request_id, Verdict verdict);
  // Stores what was reported, and takes up what has changed. That also happens by itself.
  Status catch_up();

 private:
  Status store_reports();
  Status follow();

  Database& database_;
  std::mutex catching_up_;  // Also guards the revision.
  std::int64_t revision_ = 0;
  mutable std::mutex mutex_;  // Guards the next three.
  std::vector<RoutedRequest> reports_;
  std::unordered_map<std::string, std::shared_ptr<const Experience>> accounts_;
  std::shared_ptr<const Trials> trials_;
  std::vector<std::unique_ptr<Periodic>> chores_;
};

}  // namespace sandgate::router
