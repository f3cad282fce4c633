#include "executor/local/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <map>
#include <mutex>

#include "common/text.h"
#include "executor/libraries/runtime.h"
#include "executor/local/unswappable.h"
#include "executor/subprocess.h"

namespace sandgate::executor {
namespace {

constexpr const char* kProgramName = "sandgate-executor";
constexpr Millis kReplyTimeout = 30 * kSecond;
constexpr Millis kReadyTimeout = 90 * kSecond;
constexpr Millis kExitTimeout = 10 * kSecond;
constexpr Millis kStopCheckWhileStarting = 100;
constexpr int kScratchFolders = 2;  // /tmp and /dev/shm
// gVisor counts the guest's threads. The host's limit only bounds what it takes to run them.
constexpr std::int64_t kHostThreadsPerGuestThread = 16;
constexpr std::int64_t kThreadsOfGvisor = 256;
constexpr std::size_t kMaxComplaintBytes = 1000;

void send_kill(const Fd& handle) {
  syscall(SYS_pidfd_send_signal, handle.get(), SIGKILL, nullptr, 0);
}

Json describe_setup(const Settings& settings, const Layers& layers, const CgroupFolders& cgroups,
                    const EgressProcess& egress) {
  return Json::object(
      {{"uid", layers.host_uid},
       {"gid", layers.host_gid},
       {"cgroups", Json::strings(cgroups.distinct())},
       {"cache_folder", settings.cache_folder.empty() ? "/" : settings.cache_folder},
       {"runtime", find_runtime(settings).value_or("")},
       {"node", settings.node},
       {"runsc", layers.has_gvisor ? settings.runsc : ""},
       {"certificate", egress.certificate()},
       {"runtime_paths", Json::strings(settings.runtime_paths)},
       {"hidden_paths", Json::strings(settings.hidden_paths)},
       {"memory_bytes", settings.max_memory_bytes},
       {"processes", settings.limits.processes},
       {"tmp_bytes", settings.limits.tmp_bytes},
       {"tmp_inodes", settings.limits.tmp_inodes}});
}

Status await_readable(const Fd& descriptor, const RunObserver& observer) {
  const Millis deadline = steady_ms() + kReadyTimeout;
  while (!wait_readable(descriptor.get(), kStopCheckWhileStarting)) {
    if (observer.should_stop && observer.should_stop()) {
      return fail(Code::kCancelled, "the execution was cancelled");
    }
    if (steady_ms() > deadline) {
      return fail(Code::kUnavailable, "the sandbox did not start in time",
                  std::string(kStartTimedOut));
    }
  }
  return {};
}

// One request at a time.
struct Channel {
  std::mutex mutex;
  Fd socket;

  Result<Message> ask(const Json& request, const std::vector<int>& descriptors = {}) {
    const std::lock_guard lock(mutex);
    TRY_OK(send_message(socket.get(), request, descriptors));
    Result<Message> reply = receive_message(socket.get(), kReplyTimeout);
    if (!reply && reply.error().reason == "executor_lost") {
      close();  // A late reply would be taken for the next request's.
    }
    return reply;
  }

  void close() const { shutdown(socket.get(), SHUT_RDWR); }
};

}  // namespace

Result<std::string> find_executor_program() {
  std::array<char, PATH_MAX> own{};
  TRY_OK(checked(readlink("/proc/self/exe", own.data(), own.size() - 1), "readlink"));
  const std::string_view path = own.data();
  const std::string folder(path.substr(0, path.rfind('/') + 1));
  for (const char* place : {"", "../libexec/sandgate/"}) {
    if (std::string program = folder + place + kProgramName; path_exists(program)) {
      return program;
    }
  }
  return fail(Code::kUnavailable,
              "sandgate-executor is neither beside sandgate nor in ../libexec/sandgate");
}

Sandbox::~Sandbox() {
  if (handle) {
    kill_and_wait();
  }
}

Status Sandbox::await_ready(const RunObserver& observer) {
  TRY_OK(await_readable(init, observer));
  TRY(Message built, receive_message(init.get(), 0));
  scratch_folders.resize(kScratchFolders);
  const std::map<std::string_view, Fd*> places{{"proxy", &proxy_listener},
                                               {"installer", &install_listener},
                                               {"/proc", &proc_folder},
                                               {"/tmp", &scratch_folders.at(0)},
                                               {"/dev/shm", &scratch_folders.at(1)},
                                               {"mounts", &mount_namespace},
                                               {"ended_cpu", &ended_cpu_counter},
                                               {"shared_memory", &shared_memory_counter},
                                               {"launcher", &launcher},
                                               {"crowding", &crowding}};
  for (std::size_t index = 0; index < built.descriptors.size(); ++index) {
    *places.at(built.body["names"].at(index).as_string()) = std::move(built.descriptors[index]);
  }
  if (cgroup) {
    ended_cpu_counter.reset();
    shared_memory_counter.reset();
  }
  if (launcher) {
    TRY_OK(await_readable(launcher, observer));
    if (!receive_message(launcher.get(), 0)) {
      job.reset();  // What has ended the launcher is told below.
    }
  }

  TRY_OK(job ? await_readable(job, observer) : Status());
  char sign = 0;
  if (read(job.get(), &sign, 1) == 1 && !wait_readable(job.get(), 0) &&
      !wait_readable(exit.get(), 0)) {
    return {};
  }
  std::string complaint(kMaxComplaintBytes, '\0');
  const ssize_t size =
      wait_readable(errors.get(), 0) ? read(errors.get(), complaint.data(), complaint.size()) : 0;
  complaint.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  const std::string what = crowding ? "gVisor, or the interpreter in it," : "the interpreter";
  return fail(Code::kUnavailable, what + " did not start. " + repair_utf8(trim(complaint)));
}

void Sandbox::kill() const { send_kill(handle); }

void Sandbox::kill_and_wait() const {
  kill();
  // The kernel reports the end of an init only after that of all others in its namespace.
  wait_readable(handle.get(), kReplyTimeout);
}

struct Connection::State {
  Layers layers;
  CgroupFolders cgroups;
  Channel mounter;
  Channel spawner;
  pid_t keeper = 0;
  Fd keeper_handle;
  Fd cache_folder;
  std::unique_ptr<EgressProcess> egress;
  Limits limits;
  std::once_flag shut_down;
  std::atomic<std::int64_t> last_id = 0;

  void choose_layers(const Settings& settings) {
    const bool is_root = geteuid() == 0;
    layers.has_gvisor = settings.backend == Backend::kGvisor;
    layers.host_uid = is_root ? settings.uid : geteuid();
    layers.host_gid = is_root ? settings.uid : getegid();
    layers.has_noswap_mounts = is_root && make_unswappable_tmpfs(1, 1, settings.uid).has_value();
    if (!settings.use_cgroups) {
      layers.why_no_cgroups = "sandbox.cgroups is false";
    } else if (const auto parent = create_parent_cgroup(); parent) {
      cgroups = *parent;
      layers.cgroup_version = cgroups.version;
      layers.has_noswap_cgroups = cgroups.can_forbid_swap();
    } else {
      layers.why_no_cgroups = parent.error().message;
    }
  }

  [[nodiscard]] Status check_gvisor(const Settings& settings) const {
    if (layers.cgroup_version == 0) {
      return fail(Code::kUnavailable,
                  "only cgroups can hold gVisor to its limits, and " + layers.why_no_cgroups);
    }
    return checked(access(settings.runsc.c_str(), X_OK), "finding gVisor's " + settings.runsc);
  }

  Status open_cache_folder(const std::string& path) {
    if (!path.empty()) {
      TRY_OK(make_private_folder(path));
      TRY(cache_folder, checked_fd(open(path.c_str(), O_PATH | O_CLOEXEC), "opening " + path));
    }
    return {};
  }

  [[nodiscard]] bool has_lost_a_folder() const {
    struct stat cache{};
    if (cache_folder && fstat(cache_folder.get(), &cache) == 0 && cache.st_nlink == 0) {
      return true;
    }
    const std::vector<std::string> groups = cgroups.distinct();
    return !std::all_of(groups.begin(), groups.end(), path_exists);
  }

  Status start_keeper() {
    TRY(const std::string program, find_executor_program());
    TRY(FdPair to_mounter, make_socket_pair(SOCK_SEQPACKET));
    TRY(FdPair to_spawner, make_socket_pair(SOCK_SEQPACKET));
    TRY(keeper, start_subprocess({.program = program,
                                  .name = kProgramName,
                                  .sockets = {to_mounter.second.get(), to_spawner.second.get()}}));
    mounter.socket = std::move(to_mounter.first);
    spawner.socket = std::move(to_spawner.first);
    TRY(keeper_handle, checked_fd(syscall(SYS_pidfd_open, keeper, 0), "pidfd_open"));
    return {};
  }
};

Connection::Connection(std::unique_ptr<State> state) : state_(std::move(state)) {}

Connection::~Connection() { shut_down(); }

Result<std::shared_ptr<Connection>> Connection::start(const Settings& settings) {
  std::shared_ptr<Connection> connection(new Connection(std::make_unique<State>()));
  State& state = *connection->state_;
  TRY_OK(find_runtime(settings));
  state.choose_layers(settings);
  TRY_OK(state.layers.has_gvisor ? state.check_gvisor(settings) : Status());
  state.limits = settings.limits;
  TRY_OK(state.open_cache_folder(settings.cache_folder));
  TRY(state.egress, EgressProcess::create(state.layers.host_uid));
  TRY_OK(state.start_keeper());
  TRY_OK(send_message(state.mounter.socket.get(),
                      describe_setup(settings, state.layers, state.cgroups, *state.egress)));
  TRY(const Message greeting, receive_message(state.spawner.socket.get(), kReplyTimeout));
  state.layers.landlock_version = static_cast<int>(greeting.body["landlock"].as_int());
  return connection;
}

const Layers& Connection::layers() const { return state_->layers; }

EgressProcess& Connection::egress() const { return *state_->egress; }

bool Connection::is_alive() const {
  std::array<pollfd, 3> watched{{{state_->mounter.socket.get(), POLLRDHUP},
                                 {state_->spawner.socket.get(), POLLRDHUP},
                                 {state_->keeper_handle.get(), POLLIN}}};
  return TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), 0)) == 0 &&
         !state_->has_lost_a_folder();
}

void Connection::shut_down() {
  std::call_once(state_->shut_down, [this] {
    state_->mounter.close();
    state_->spawner.close();
    if (state_->keeper_handle && !wait_readable(state_->keeper_handle.get(), kExitTimeout)) {
      send_kill(state_->keeper_handle);
    }
    if (state_->keeper != 0) {
      TEMP_FAILURE_RETRY(waitpid(state_->keeper, nullptr, 0));
    }
  });
  for (const std::string& folder : state_->cgroups.distinct()) {
    remove_cgroup_tree(folder);
  }
}

Result<std::unique_ptr<Sandbox>> Connection::spawn(Runner runner, Limits limits) {
  auto sandbox = std::make_unique<Sandbox>();
  sandbox->runner = runner;
  if (state_->layers.has_gvisor) {
    limits.processes = limits.processes * kHostThreadsPerGuestThread + kThreadsOfGvisor;
  }
  std::vector<Fd> passed;
  if (state_->layers.cgroup_version != 0) {
    TRY(sandbox->cgroup, Cgroup::create(state_->cgroups.child(std::to_string(next_id())), limits));
    TRY(passed, sandbox->cgroup->open_entrances());
  }
  const Json request =
      Json::object({{"runner", static_cast<int>(runner)}, {"cgroups", passed.size()}});
  for (int count = 0; state_->layers.has_noswap_mounts && count < kScratchFolders; ++count) {
    TRY(passed.emplace_back(),
        make_unswappable_tmpfs(state_->limits.tmp_bytes, state_->limits.tmp_inodes,
                               state_->layers.host_uid));
  }
  TRY(Message reply, state_->spawner.ask(request, numbers_of(passed)));
  const std::array ends{&sandbox->init,   &sandbox->job,  &sandbox->output,
                        &sandbox->errors, &sandbox->exit, &sandbox->handle};
  CHECK_INVARIANT(reply.descriptors.size() == ends.size());
  for (std::size_t index = 0; index < ends.size(); ++index) {
    *ends[index] = std::move(reply.descriptors[index]);
  }
  return sandbox;
}

Result<Message> Connection::ask_mounter(const Json& request, const std::vector<int>& descriptors) {
  return state_->mounter.ask(request, descriptors);
}

void Connection::tell_mounter(const Json& request) {
  (void)send_message(state_->mounter.socket.get(), request);
}

std::int64_t Connection::next_id() { return ++state_->last_id; }

Result<std::unique_ptr<MountedVolume>> MountedVolume::create(std::shared_ptr<Connection> connection,
                                                             std::int64_t max_bytes,
                                                             std::int64_t max_inodes) {
  std::unique_ptr<MountedVolume> volume(new MountedVolume());
  volume->id_ = connection->next_id();
  volume->connection_ = std::move(connection);
  const std::int64_t bytes = std::max<std::int64_t>(max_bytes, 1);
  const std::int64_t inodes = std::max<std::int64_t>(max_inodes, 1);
  std::vector<Fd> mount;
  if (const Layers& layers = volume->connection_->layers(); layers.has_noswap_mounts) {
    TRY(mount.emplace_back(), make_unswappable_tmpfs(bytes, inodes, layers.host_uid));
  }
  const Json request = Json::object(
      {{"do", "create"}, {"volume", volume->id_}, {"bytes", bytes}, {"inodes", inodes}});
  TRY(Message reply, volume->connection_->ask_mounter(request, numbers_of(mount)));
  volume->folder_ = std::move(reply.descriptors.at(0));
  return volume;
}

MountedVolume::~MountedVolume() {
  // Closed first, so that the work of freeing the files falls to the executor.
  folder_.reset();
  connection_->tell_mounter(Json::object({{"do", "release"}, {"volume", id_}}));
}

Status MountedVolume::hand_over(int parent, const char* name) const {
  const Layers& layers = connection_->layers();
  if (layers.host_uid == geteuid()) {
    return {};
  }
  return checked(fchownat(parent, name, static_cast<uid_t>(layers.host_uid),
                          static_cast<gid_t>(layers.host_gid), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW),
                 "fchownat");
}

Result<std::vector<Fd>> MountedVolume::copy_mounts(std::size_t copies,
                                                   const std::vector<std::string>& cached) const {
  TRY(Message reply, connection_->ask_mounter(Json::object({{"do", "copy"},
                                                            {"volume", id_},
                                                            {"copies", copies},
                                                            {"packages", Json::strings(cached)}})));
  return std::move(reply.descriptors);
}

}  // namespace sandgate::executor
