#include "router/learning/learning.h"

#include <algorithm>
#include <utility>

#include "common/log.h"
#include "router/learning/trial_store.h"

namespace sandgate::router {
namespace {

constexpr Millis kStoreInterval = 100;
constexpr std::size_t kMostWaitingReports = 20'000;
constexpr std::size_t kReportsInOneWrite = 256;

}  // namespace

Result<std::unique_ptr<Learning>> Learning::open(Database& database) {
  auto learning = std::make_unique<Learning>(database);
  TRY_OK(learning->follow());
  Learning* self = learning.get();
  self->chores_.push_back(
      start_chore("routing_reports", kStoreInterval, [self] { return self->store_reports(); }));
  self->chores_.push_back(start_chore("routing", kSecond, [self] { return self->follow(); }));
  self->chores_.push_back(start_chore("routing_expiry", kMinute,
                                      [&database] { return ExperienceStore(database).trim(); }));
  return learning;
}

Learning::~Learning() {
  chores_.clear();
  if (const Status stored = store_reports(); !stored) {
    log::warn("routing_reports_lost", {{"error", stored.error().message}});
  }
}

Knowledge Learning::known_to(const std::string& account_id) const {
  const std::lock_guard lock(mutex_);
  const auto found = accounts_.find(account_id);
  return {found == accounts_.end() ? nullptr : found->second, trials_};
}

void Learning::report(RoutedRequest request) {
  const std::lock_guard lock(mutex_);
  if (reports_.size() < kMostWaitingReports) {
    reports_.push_back(std::move(request));
  }
}

Result<bool> Learning::judge(const std::string& account_id, const std::string& request_id,
                             Verdict verdict) {
  TRY_OK(store_reports());
  TRY(const bool is_known, ExperienceStore(database_).judge(account_id, request_id, verdict));
  TRY_OK(follow());
  return is_known;
}

Status Learning::catch_up() {
  TRY_OK(store_reports());
  return follow();
}

// Reports that cannot be stored are dropped: they are statistics, and the ledger needs the room.
Status Learning::store_reports() {
  const std::lock_guard turn(catching_up_);
  std::vector<RoutedRequest> reports;
  {
    const std::lock_guard lock(mutex_);
    reports.swap(reports_);
  }
  for (std::span<const RoutedRequest> left = reports; !left.empty();) {
    const std::size_t count = std::min(left.size(), kReportsInOneWrite);
    TRY_OK(database_.check_room());
    TRY_OK(ExperienceStore(database_).add(left.first(count)));
    left = left.subspan(count);
  }
  return {};
}

Status Learning::follow() {
  const std::lock_guard turn(catching_up_);
  TRY(ChangedAccounts changed, ExperienceStore(database_).changed_since(revision_));
  TRY(const std::vector<TrialRow> trials, read_trials(database_));
  auto sums = std::make_shared<const Trials>(sum_of(trials));
  revision_ = changed.revision;
  const std::lock_guard lock(mutex_);
  trials_ = std::move(sums);
  for (auto& [account_id, experience] : changed.by_id) {
    accounts_[account_id] = std::make_shared<const Experience>(std::move(experience));
  }
  return {};
}

}  // namespace sandgate::router
