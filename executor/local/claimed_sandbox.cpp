#include "executor/local/claimed_sandbox.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>

#include "executor/kernel_files.h"
#include "executor/local/open_files.h"

namespace sandgate::executor {
namespace {

constexpr Millis kAttachTimeout = 30 * kSecond;
constexpr Millis kFreezeTimeout = 10 * kSecond;
constexpr Millis kSweepTimeout = 200;

}  // namespace

Result<std::unique_ptr<ClaimedSandbox>> ClaimedSandbox::claim(
    std::unique_ptr<Sandbox> sandbox, const MountedVolume& volume,
    const std::vector<CachedFolder>& packages, const Limits& limits) {
  std::unique_ptr<ClaimedSandbox> claimed(new ClaimedSandbox());
  for (const Fd* pipe : {&sandbox->output, &sandbox->errors}) {
    TRY_OK(checked(fcntl(pipe->get(), F_SETFL, O_NONBLOCK), "fcntl"));
  }
  TRY(claimed->workspace_, checked_fd(fcntl(volume.descriptor(), F_DUPFD_CLOEXEC, 0), "dup"));
  std::vector<std::string> names;
  std::vector<std::string> paths(kWorkspacePaths.begin(), kWorkspacePaths.end());
  if (sandbox->runner == Runner::kMachine) {
    paths.emplace_back(kHomeFolder);
  }
  const std::size_t copies = paths.size();
  for (const CachedFolder& folder : packages) {
    names.push_back(folder.name);
    paths.push_back(folder.path);
    claimed->packages_[folder.path] = folder.name;
  }
  TRY(const std::vector<Fd> mounts, volume.copy_mounts(copies, names));
  TRY_OK(send_message(sandbox->init.get(), Json::object({{"paths", Json::strings(paths)}}),
                      numbers_of(mounts)));
  TRY(const Message reply, receive_message(sandbox->init.get(), kAttachTimeout));
  claimed->can_freeze_ = reply.body["can_freeze"].as_bool();
  claimed->connection_ = volume.shared_connection();
  claimed->volume_id_ = volume.id();
  if (!sandbox->cgroup) {
    claimed->census_ = std::make_unique<Census>(*sandbox, claimed->workspace_.get(), limits);
  }
  claimed->sandbox_ = std::move(sandbox);
  TRY_OK(claimed->begin_cell(limits.memory_bytes));
  if (claimed->sandbox_->crowding) {
    claimed->usage();  // gVisor's own start is no part of the first cell.
  }
  return claimed;
}

std::unique_ptr<Sandbox> ClaimedSandbox::release() {
  census_.reset();
  // Whoever lets go of the namespace last waits for its teardown, and that should be its init.
  sandbox_->mount_namespace.reset();
  kill();
  return std::move(sandbox_);
}

bool ClaimedSandbox::is_on(const MountedVolume& volume) const {
  return connection_ == volume.shared_connection() && volume_id_ == volume.id();
}

bool ClaimedSandbox::is_alive() const { return !wait_readable(sandbox_->init.get(), 0); }

Interpreter ClaimedSandbox::take_first_interpreter() {
  return {std::move(sandbox_->job), std::move(sandbox_->exit)};
}

Result<Interpreter> ClaimedSandbox::start_interpreter(Language language) {
  constexpr std::array kNames = {"python", "node", "bash"};
  TRY(FdPair job, make_socket_pair(SOCK_STREAM));
  TRY(FdPair exit, make_pipe());
  const Json request = Json::object({{"language", kNames.at(static_cast<std::size_t>(language))}});
  TRY_OK(send_message(sandbox_->launcher.get(), request, {job.second.get(), exit.second.get()}));
  return Interpreter(std::move(job.first), std::move(exit.first));
}

Status ClaimedSandbox::tell_init(std::string_view action, int pid) const {
  return send_message(sandbox_->init.get(), Json::object({{"do", action}, {"pid", pid}}));
}

Status ClaimedSandbox::freeze() {
  if (is_frozen_) {
    return {};
  }
  is_frozen_ = tell_init("freeze") && receive_message(sandbox_->init.get(), kFreezeTimeout);
  if (!is_frozen_) {
    sandbox_->kill_and_wait();
    return fail(Code::kUnavailable, "the sandbox could not be paused");
  }
  return {};
}

void ClaimedSandbox::thaw() {
  if (std::exchange(is_frozen_, false)) {
    (void)tell_init("thaw");  // If init is gone, so is the runner, which the next cell shows.
  }
}

void ClaimedSandbox::interrupt(int pid) const { (void)tell_init("interrupt", pid); }

// Init's word is enough, and comes sooner than the kernel's. The code has had the means to slow
// init down, but not to speak for it.
void ClaimedSandbox::end_processes() {
  sandbox_->mount_namespace.reset();
  if (tell_init("end")) {
    const Result<Message> reply = receive_message(sandbox_->init.get(), kSweepTimeout);
    if (reply && reply->body["empty"].as_bool()) {
      return;
    }
  }
  sandbox_->kill_and_wait();
}

Status ClaimedSandbox::mount_packages(const std::vector<CachedFolder>& folders) {
  for (const CachedFolder& folder : folders) {
    if (packages_[folder.path] != folder.name) {
      const Json request =
          Json::object({{"do", "swap"}, {"package", folder.name}, {"path", folder.path}});
      TRY_OK(connection_->ask_mounter(request, {sandbox_->mount_namespace.get()}));
      packages_[folder.path] = folder.name;
    }
  }
  return {};
}

Status ClaimedSandbox::mount_only(std::vector<CachedFolder> folders) {
  for (const auto& mounted : packages_) {
    if (std::ranges::find(folders, mounted.first, &CachedFolder::path) == folders.end()) {
      folders.push_back({.path = mounted.first});
    }
  }
  return mount_packages(folders);
}

Status ClaimedSandbox::begin_cell(std::int64_t memory_bytes) {
  if (census_) {
    census_->begin_cell(memory_bytes);
    return {};
  }
  return sandbox_->cgroup->limit_memory(memory_bytes);
}

std::set<std::uint64_t> ClaimedSandbox::files_open_for_writing() const {
  return find_files_open_for_writing(sandbox_->proc_folder, workspace_.get());
}

Session::Footprint ClaimedSandbox::footprint() const {
  const std::int64_t workspace = bytes_used_in(workspace_.get());
  if (census_) {
    const std::int64_t limited = census_->memory_bytes();
    return {.limited_bytes = limited,
            .total_bytes = limited + workspace - census_->bytes_written()};
  }
  std::int64_t files = workspace;
  for (const Fd& folder : sandbox_->scratch_folders) {
    files += bytes_used_in(folder.get());
  }
  // The files that the gateway laid out are not in the group's count.
  const HeldMemory held = sandbox_->cgroup->held_memory();
  return {.limited_bytes = held.process_bytes + held.shared_bytes,
          .total_bytes = held.process_bytes + std::max(held.shared_bytes, files)};
}

std::int64_t ClaimedSandbox::bytes_written() const {
  return census_ ? census_->bytes_written()
                 : std::min(bytes_used_in(workspace_.get()),
                            sandbox_->cgroup->held_memory().shared_bytes);
}

Usage ClaimedSandbox::usage() {
  Usage usage = census_ ? census_->take() : sandbox_->cgroup->usage();
  int unread = 0;
  if (sandbox_->crowding && ioctl(sandbox_->crowding.get(), FIONREAD, &unread) == 0 && unread > 0) {
    usage.passed_processes = true;
  }
  last_cpu_ = usage.cpu;
  return usage;
}

std::vector<int> ClaimedSandbox::writable_folders() const {
  std::vector<int> folders = numbers_of(sandbox_->scratch_folders);
  folders.push_back(workspace_.get());
  return folders;
}

}  // namespace sandgate::executor
