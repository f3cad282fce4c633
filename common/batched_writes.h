// Writes of one kind that wait for the database at the same time are made by one body, which can
// then spend a few statements on all of them. A lone write waits for no other.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "common/database.h"
#include "common/waiting.h"

namespace sandgate {

// Thread-safe.
template <typename Item, typename Outcome>
class BatchedWrites {
 public:
  // It bounds how long one body keeps the other writers waiting.
  static constexpr std::size_t kMaxItems = 256;

  using Items = std::span<const Item* const>;
  // Gives one outcome for each item, in their order. It runs under Database::write_beside_others().
  using Apply = std::function<Result<std::vector<Outcome>>(Transaction&, Items)>;

  BatchedWrites(Database& database, Durability durability, Apply apply)
      : database_(&database), durability_(durability), apply_(std::move(apply)) {}

  // After kUnavailable the item may have been written all the same, as with Database::write().
  Result<Outcome> write(const Item& item) {
    const auto [batch, place] = join(item);
    if (place == 0) {
      lead(*batch);
    }
    Result<std::vector<Outcome>>& outcomes = batch->wait();
    if (outcomes) {
      return std::move((*outcomes)[place]);
    }
    // One item that the database refuses must not fail the rest. Nor may one that joined late fail
    // because the first has waited too long.
    const bool deserves_own_try = outcomes.error().code == Code::kUnavailable
                                      ? !batch->was_begun && place > 0
                                      : batch->items.size() > 1;
    return deserves_own_try ? write_alone(item) : Failure(outcomes.error());
  }

 private:
  struct Batch {
    Result<std::vector<Outcome>>& wait() {
      ended.wait();
      return outcomes;
    }

    std::vector<const Item*> items;  // On the stacks of their callers, who wait.
    bool was_begun = false;
    Result<std::vector<Outcome>> outcomes;
    Latch ended;
  };

  std::pair<std::shared_ptr<Batch>, std::size_t> join(const Item& item) {
    const std::lock_guard lock(mutex_);
    if (!open_ || open_->items.size() == kMaxItems) {
      open_ = std::make_shared<Batch>();
    }
    open_->items.push_back(&item);
    return {open_, open_->items.size() - 1};
  }

  void close(const Batch& batch) {
    const std::lock_guard lock(mutex_);
    if (open_.get() == &batch) {
      open_.reset();
    }
  }

  // Others can join until the database gets to this write.
  void lead(Batch& batch) {
    yield_to_fibers();
    const auto body = [&](Transaction& transaction) {
      close(batch);
      batch.was_begun = true;
      return apply_(transaction, batch.items);
    };
    batch.outcomes = database_->write_beside_others(body, durability_);
    close(batch);
    batch.ended.open();
  }

  Result<Outcome> write_alone(const Item& item) {
    const Item* const only = &item;
    const auto body = [&](Transaction& transaction) { return apply_(transaction, {&only, 1}); };
    TRY(std::vector<Outcome> outcomes, database_->write_beside_others(body, durability_));
    return std::move(outcomes.front());
  }

  Database* database_;
  Durability durability_;
  Apply apply_;
  std::mutex mutex_;  // Guards the open batch.
  std::shared_ptr<Batch> open_;
};

}  // namespace sandgate
