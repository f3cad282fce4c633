#include "common/group_commit.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "common/waiting.h"

namespace sandgate {
namespace {

// It lives on the stack of its caller, who waits for it.
struct Job {
  const Database::Body& body;
  Durability durability;
  Status status;
};

using Jobs = std::span<Job* const>;

struct Batch {
  std::vector<Job*> jobs;  // At most one for each thread or fiber of the process.
  Latch ended;
};

// An exception must not leave the writer's thread, or leave a transaction open.
Status run_body(DatabaseConnection& writer, const Job& job) {
  try {
    return job.body(writer);
  } catch (const std::exception& exception) {
    return fail(Code::kInternal, std::string("Internal error: ") + exception.what());
  }
}

// A job's own failure stays with the job. An error from here fails the whole batch.
Status run_undoably(DatabaseConnection& writer, Job& job) {
  TRY_OK(writer.execute("SAVEPOINT job"));
  job.status = run_body(writer, job);
  if (!writer.in_transaction()) {
    return fail_retry(Code::kUnavailable, "The database gave up a transaction",
                      "database_unavailable", 1000);
  }
  if (!job.status) {
    TRY_OK(writer.execute("ROLLBACK TO job"));
  }
  TRY_OK(writer.execute("RELEASE job"));
  return {};
}

Status try_commit(DatabaseConnection& writer, Jobs jobs) {
  const bool must_sync = std::ranges::any_of(
      jobs, [](const Job* job) { return job->durability == Durability::kSynced; });
  TRY_OK(writer.begin(must_sync ? Durability::kSynced : Durability::kLazy));
  if (jobs.size() == 1) {
    TRY_OK(run_body(writer, *jobs.front()));
  } else {
    for (Job* job : jobs) {
      TRY_OK(run_undoably(writer, *job));
    }
  }
  TRY_OK(writer.execute("COMMIT"));
  return {};
}

void commit(DatabaseConnection& writer, Jobs jobs) {
  if (const Status committed = try_commit(writer, jobs); !committed) {
    if (writer.in_transaction()) {
      std::ignore = writer.execute("ROLLBACK");
    }
    for (Job* job : jobs) {
      job->status = committed;
    }
  }
}

}  // namespace

class GroupCommit::Queue {
 public:
  explicit Queue(DatabaseConnection& writer) : writer_(writer) {}

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    if (user_ == User::kNobody && !is_on_fiber()) {
      user_ = User::kCaller;
      lock.unlock();
      commit(writer_, std::array{&job});
      lock.lock();
      pass_on();
      return;
    }
    if (!next_) {
      next_ = std::make_shared<Batch>();
    }
    next_->jobs.push_back(&job);
    const std::shared_ptr<Batch> batch = next_;
    const bool was_idle = user_ == User::kNobody;
    user_ = was_idle ? User::kOwnThread : user_;
    lock.unlock();
    if (was_idle) {
      needed_.notify_one();
    }
    batch->ended.wait();
  }

 private:
  enum class User : std::uint8_t { kNobody, kCaller, kOwnThread };

  void pass_on() {
    user_ = next_ ? User::kOwnThread : User::kNobody;
    if (next_) {
      needed_.notify_one();
    }
  }

  void commit_batches(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (needed_.wait(lock, stop, [this] { return user_ == User::kOwnThread; })) {
      const std::shared_ptr<Batch> batch = std::move(next_);
      lock.unlock();
      commit(writer_, batch->jobs);
      batch->ended.open();
      lock.lock();
      pass_on();
    }
  }

  DatabaseConnection& writer_;
  std::mutex mutex_;           // Guards the next two.
  User user_ = User::kNobody;  // Of the connection.
  std::shared_ptr<Batch> next_;
  std::condition_variable_any needed_;
  std::jthread thread_{[this](const std::stop_token& stop) { commit_batches(stop); }};
};

GroupCommit::GroupCommit(DatabaseConnection& writer) : queue_(std::make_unique<Queue>(writer)) {}

GroupCommit::~GroupCommit() = default;

Status GroupCommit::write(const Database::Body& body, Durability durability) {
  Job job{body, durability};
  queue_->run(job);
  return std::move(job.status);
}

}  // namespace sandgate
