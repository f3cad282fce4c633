// One life of the sandgate-executor subprocess.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "executor/egress/proxy.h"
#include "executor/local/cgroups.h"
#include "executor/session.h"
#include "executor/settings.h"
#include "executor/volume.h"
#include "executor/wire.h"

namespace sandgate::executor {

// The reason of the error for a sandbox that neither starts nor fails.
constexpr std::string_view kStartTimedOut = "sandbox_start_timed_out";

Result<std::string> find_executor_program();

// The gateway's ends of one sandbox. Destruction kills it.
struct Sandbox {
  Sandbox() = default;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // Waits until the sandbox is built and its runner asks for a job.
  Status await_ready(const RunObserver& observer);
  void kill() const;
  // Returns when no process is left in it.
  void kill_and_wait() const;

  Runner runner = Runner::kCommand;
  std::unique_ptr<Cgroup> cgroup;  // Null where there are no cgroups.
  Fd handle;                       // The pidfd of its init.
  Fd init;
  Fd job;
  Fd output;
  Fd errors;
  Fd exit;
  // From await_ready().
  Fd proxy_listener;
  Fd install_listener;
  Fd mount_namespace;
  Fd launcher;  // Only of a Runner::kSession.
  Fd crowding;  // Only under gVisor: gets a byte once there are too many threads.
  Fd proc_folder;
  std::vector<Fd> scratch_folders;
  Fd ended_cpu_counter;  // These two only without a cgroup: see process/tracer.h.
  Fd shared_memory_counter;
};

// The layers that depend on the machine.
struct Layers {
  bool has_gvisor = false;
  int landlock_version = 0;
  int cgroup_version = 0;
  std::string why_no_cgroups;
  bool has_noswap_mounts = false;
  bool has_noswap_cgroups = false;
  std::int64_t host_uid = 0;
  std::int64_t host_gid = 0;
};

// Thread-safe.
class Connection {
 public:
  static Result<std::shared_ptr<Connection>> start(const Settings& settings);
  ~Connection();

  [[nodiscard]] const Layers& layers() const;
  [[nodiscard]] EgressProcess& egress() const;
  // False also once it has lost its cgroups or the package cache, which a new one makes again.
  [[nodiscard]] bool is_alive() const;
  // Ends the executor and all its sandboxes, and waits for that.
  void shut_down();

  // Returns before the sandbox is ready.
  Result<std::unique_ptr<Sandbox>> spawn(Runner runner, Limits limits);
  Result<Message> ask_mounter(const Json& request, const std::vector<int>& descriptors = {});
  void tell_mounter(const Json& request);
  std::int64_t next_id();

 private:
  struct State;
  explicit Connection(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

class MountedVolume final : public Volume {
 public:
  static Result<std::unique_ptr<MountedVolume>> create(std::shared_ptr<Connection> connection,
                                                       std::int64_t max_bytes,
                                                       std::int64_t max_inodes);
  ~MountedVolume() override;

  [[nodiscard]] int descriptor() const override { return folder_.get(); }
  Status hand_over(int parent, const char* name) const override;
  [[nodiscard]] bool is_lost() const override { return !connection_->is_alive(); }

  [[nodiscard]] Connection& connection() const { return *connection_; }
  [[nodiscard]] const std::shared_ptr<Connection>& shared_connection() const { return connection_; }
  [[nodiscard]] std::int64_t id() const { return id_; }  // Among those of its connection.
  // Detached mounts: `copies` of this volume, and then the given folders of the package cache.
  [[nodiscard]] Result<std::vector<Fd>> copy_mounts(std::size_t copies,
                                                    const std::vector<std::string>& cached) const;

 private:
  MountedVolume() = default;
  std::shared_ptr<Connection> connection_;
  std::int64_t id_ = 0;
  Fd folder_;
};

}  // namespace sandgate::executor
