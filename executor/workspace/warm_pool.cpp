#include "executor/workspace/warm_pool.h"

#include <algorithm>
#include <chrono>

#include "common/log.h"
#include "executor/workspace/victim.h"

namespace sandgate::workspace {
namespace {

// Each volume has an inotify instance, of which a user gets 128 by default. The chore keeps the
// count lower than the limit, so that requests rarely have to evict.
constexpr std::size_t kMaxIdleVolumes = 64;
constexpr std::size_t kUsualIdleVolumes = 48;
constexpr std::int64_t kBytesPerVolume = 64 * kKiB;
constexpr std::int64_t kBytesPerInode = kKiB;
constexpr Millis kEvictionPatience = 250;
constexpr std::chrono::milliseconds kMemoryPollInterval{50};

std::int64_t memory_for(const Usage& usage) {
  return kBytesPerVolume + usage.charged + usage.entries * kBytesPerInode;
}

Failure memory_full(bool is_within_share) {
  return fail_retry(
      Code::kUnavailable,
      is_within_share
          ? "The memory for open workspaces (workspaces.warm_memory_mb) is taken by "
            "running executions. Try again shortly."
          : "This account's executions would take more than half of the memory for "
            "open workspaces (workspaces.warm_memory_mb). Try again when one has ended.",
      "workspace_memory_full", kSecond);
}

// The last chance for a change that no event told of.
Status save_missed_changes(Mirror& mirror, Writer& writer) {
  TRY_OK(writer.load());
  TRY_OK(mirror.restore(writer));
  const std::int64_t version = writer.version();
  TRY_OK(mirror.save(writer, std::nullopt, Scope::kAllContent, {}));
  if (writer.version() != version) {
    log::warn("workspace_change_found_late", {{"workspace_id", writer.workspace().id()}});
  }
  return {};
}

}  // namespace

class WarmPool::Lent final : public executor::Checkout {
 public:
  // It has either a `writer` or the means to `create` one.
  Lent(WarmPool& pool, std::string slot_id, std::unique_ptr<Writer> writer, Creator create,
       std::unique_ptr<Mirror> warm, Kept* kept)
      : pool_(&pool),
        slot_id_(std::move(slot_id)),
        create_(std::move(create)),
        writer_(std::move(writer)),
        mirror_(kept != nullptr && kept->mirror ? std::move(kept->mirror) : std::move(warm)),
        kept_(kept) {}
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;

  ~Lent() override {
    if (kept_ != nullptr && state_ != State::kOutOfStep) {
      *kept_ = {.mirror = std::move(mirror_),
                .workspace_id = writer_ ? writer_->workspace().id() : "",
                .bytes = memory_for(writer_ ? writer_->workspace().usage() : Usage{})};
    }
    const bool is_reusable =
        mirror_ && writer_ &&
        (state_ == State::kSaved || (state_ == State::kRestored && mirror_->is_untouched()));
    if (!is_reusable) {
      mirror_.reset();
    }
    pool_->give_back(slot_id_, writer_ ? &writer_->workspace() : nullptr, std::move(mirror_));
  }

  Status restore() {
    if (!mirror_ || mirror_->volume().is_lost()) {
      // One that is over a lowered quota must still open, or its files could not be tidied.
      const Usage used = writer_ ? writer_->workspace().usage() : Usage{};
      const Usage& quota = pool_->options_->quota;
      const std::int64_t inodes =
          std::max(quota.entries, used.entries) + 1;  // With the top folder.
      TRY(auto volume, pool_->volumes_->create_volume(std::max(quota.bytes, used.bytes), inodes));
      mirror_ = std::make_unique<Mirror>(std::move(volume));
    }
    TRY_OK(mirror_->wake());
    if (writer_) {
      TRY_OK(mirror_->restore(*writer_));
    }
    state_ = State::kRestored;
    return {};
  }

  executor::Volume& volume() override { return mirror_->volume(); }

  [[nodiscard]] std::string package_lock() const override {
    return writer_ ? writer_->workspace().package_lock() : std::string();
  }

  Result<executor::SavedChanges> save(const std::string& lock,
                                      const std::set<std::uint64_t>& open_files) override {
    CHECK_INVARIANT(state_ == State::kRestored);
    state_ = State::kOutOfStep;
    const auto new_lock = lock == package_lock() ? std::nullopt : std::optional(lock);
    if (!writer_) {
      TRY(const bool is_empty, mirror_->is_empty());
      if (is_empty && !new_lock) {
        state_ = State::kSaved;
        return executor::SavedChanges{};
      }
      TRY(writer_, create_());
    }
    TRY(executor::SavedChanges saved,
        mirror_->save(*writer_, new_lock, Scope::kTouchedFiles, open_files));
    if (saved.kept_all()) {
      state_ = State::kSaved;
    }
    return saved;
  }

 private:
  enum class State : std::uint8_t { kOutOfStep, kRestored, kSaved };

  WarmPool* pool_;
  std::string slot_id_;
  Creator create_;
  std::unique_ptr<Writer> writer_;  // Null while the workspace is not stored.
  std::unique_ptr<Mirror> mirror_;
  Kept* kept_;
  State state_ = State::kOutOfStep;
};

Result<std::unique_ptr<executor::Checkout>> WarmPool::check_out(
    std::unique_ptr<Writer> writer, const std::string& account_id,
    const std::function<bool()>& should_stop, Kept* kept) {
  const StoredWorkspace& workspace = writer->workspace();
  // A workspace of this name was deleted on another node.
  if (kept != nullptr && !kept->workspace_id.empty() && kept->workspace_id != workspace.id()) {
    *kept = {};
  }
  std::string slot_id = kept != nullptr && kept->mirror ? new_id("kept") : workspace.id();
  TRY(std::unique_ptr<Mirror> warm, reserve(slot_id, workspace.usage(), account_id, should_stop));
  auto lent = std::make_unique<Lent>(*this, std::move(slot_id), std::move(writer), nullptr,
                                     std::move(warm), kept);
  TRY_OK(lent->restore());
  return lent;
}

Result<std::unique_ptr<executor::Checkout>> WarmPool::check_out_unstored(
    Creator create, const std::string& account_id, const std::function<bool()>& should_stop,
    Kept* kept) {
  if (kept != nullptr && !kept->workspace_id.empty()) {
    *kept = {};
  }
  std::string slot_id = new_id("unstored");
  TRY_OK(reserve(slot_id, {}, account_id, should_stop));
  auto lent =
      std::make_unique<Lent>(*this, std::move(slot_id), nullptr, std::move(create), nullptr, kept);
  TRY_OK(lent->restore());
  return lent;
}

WarmPool::Census WarmPool::census(std::string_view except_id) const {
  Census census;
  for (const auto& [id, slot] : slots_) {
    if (id == except_id) {
      continue;
    }
    census.bytes += slot.bytes;
    if (!slot.mirror) {
      continue;
    }
    ++census.idle;
    if (census.oldest_idle == nullptr || slot.last_used_us < census.oldest_idle->last_used_us) {
      census.oldest_idle = &slot;
    }
  }
  return census;
}

std::int64_t WarmPool::bytes_lent_to(const std::string& account_id) const {
  std::int64_t bytes = 0;
  for (const auto& [id, slot] : slots_) {
    if (!slot.mirror && slot.account_id == account_id) {
      bytes += slot.bytes;
    }
  }
  return bytes;
}

std::shared_ptr<StoredWorkspace> WarmPool::choose_idle_victim(std::string_view except_id) const {
  const std::int64_t bytes_per_place = options_->warm_bytes / std::int64_t{kMaxIdleVolumes};
  std::vector<Tenant> tenants;
  tenants.reserve(slots_.size());
  for (const auto& [id, slot] : slots_) {
    tenants.push_back({.id = id,
                       .account_id = slot.account_id,
                       .weight = slot.bytes + bytes_per_place,
                       .last_used_us = slot.last_used_us,
                       .is_idle = slot.mirror && id != except_id});
  }
  const std::optional<std::string> victim = choose_victim(tenants);
  return victim ? slots_.at(*victim).workspace : nullptr;
}

Result<std::unique_ptr<Mirror>> WarmPool::reserve(const std::string& slot_id, const Usage& usage,
                                                  const std::string& account_id,
                                                  const std::function<bool()>& should_stop) {
  const std::int64_t bytes = memory_for(usage);
  const Millis deadline = steady_ms() + options_->warm_wait;
  while (!(should_stop && should_stop())) {
    std::unique_lock lock(mutex_);
    const Census others = census(slot_id);
    // A workspace that is larger than the whole budget runs alone.
    const bool fits = others.bytes == 0 || others.bytes + bytes <= options_->warm_bytes;
    const std::int64_t lent = bytes_lent_to(account_id);
    const bool is_within_share = lent == 0 || lent + bytes <= options_->warm_bytes / 2;
    if (is_within_share && fits && others.idle < kMaxIdleVolumes) {
      Slot& slot = slots_[slot_id];
      slot.workspace = nullptr;
      slot.account_id = account_id;
      slot.bytes = bytes;
      return std::move(slot.mirror);
    }
    if (is_within_share && others.oldest_idle != nullptr) {
      const std::shared_ptr<StoredWorkspace> victim = choose_idle_victim(slot_id);
      lock.unlock();
      evict(*victim);
    } else if (steady_ms() < deadline) {
      given_back_.wait_for(lock, kMemoryPollInterval);
    } else {
      return memory_full(is_within_share);
    }
  }
  return fail(Code::kCancelled, "Stopped while waiting for the workspace.");
}

void WarmPool::give_back(const std::string& slot_id, StoredWorkspace* workspace,
                         std::unique_ptr<Mirror> mirror) {
  const std::int64_t bytes = mirror ? memory_for(workspace->usage()) : 0;
  const std::lock_guard lock(mutex_);
  const Slot lent = std::move(slots_.extract(slot_id).mapped());
  if (mirror && !lent.is_dropped) {
    slots_[workspace->id()] = {.workspace = workspace->shared_from_this(),
                               .mirror = std::move(mirror),
                               .account_id = lent.account_id,
                               .bytes = bytes,
                               .last_used_us = steady_us()};
  }
  given_back_.notify_all();
}

std::unique_ptr<Mirror> WarmPool::take_idle(const std::string& workspace_id) {
  const std::lock_guard lock(mutex_);
  const auto slot = slots_.find(workspace_id);
  if (slot == slots_.end() || !slot->second.mirror) {
    return nullptr;
  }
  std::unique_ptr<Mirror> mirror = std::move(slot->second.mirror);
  slots_.erase(slot);
  return mirror;
}

void WarmPool::evict(StoredWorkspace& workspace) {
  const Result<std::unique_ptr<Writer>> writer = workspace.lock(kEvictionPatience, {});
  const std::unique_ptr<Mirror> mirror = take_idle(workspace.id());
  // Without the lease it is being written elsewhere, or was deleted.
  if (!mirror || !writer) {
    return;
  }
  if (const Status saved = save_missed_changes(*mirror, **writer); !saved) {
    log::warn("workspace_eviction_check_failed",
              {{"workspace_id", workspace.id()}, {"cause", saved.error().message}});
  }
  log::debug("workspace_evicted", {{"workspace_id", workspace.id()}});
}

void WarmPool::trim(Millis max_idle) {
  while (true) {
    std::unique_lock lock(mutex_);
    const Census all = census({});
    if (all.oldest_idle == nullptr) {
      return;
    }
    const bool is_stale = steady_us() - all.oldest_idle->last_used_us >= max_idle * kMicrosPerMilli;
    if (!is_stale && all.bytes <= options_->warm_bytes && all.idle <= kUsualIdleVolumes) {
      return;
    }
    const std::shared_ptr<StoredWorkspace> victim =
        is_stale ? all.oldest_idle->workspace : choose_idle_victim({});
    lock.unlock();
    evict(*victim);
  }
}

void WarmPool::drop(const std::string& workspace_id) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto slot = slots_.find(workspace_id); slot != slots_.end()) {
      slot->second.is_dropped = true;
    }
  }
  take_idle(workspace_id);
}

}  // namespace sandgate::workspace
