// Throwaway sandboxes, as the gateway's process sees them. The work is done by the
// sandgate-executor subprocess, which is started again whenever it dies.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "common/result.h"

namespace sandgate::executor {

enum class Language : std::uint8_t { kPython, kNode, kBash };
enum class Stream : std::uint8_t { kStdout, kStderr };

// A private tmpfs that no path on the host leads to. It is freed when this object and every
// descriptor into it are gone. It must not outlive the Sandboxes that made it.
//
// The gateway is either root, which modes do not bind, or the owner of every file, who may always
// chmod what code has locked. Code can set no ACL, attribute or owner.
class Volume {
 public:
  virtual ~Volume() = default;

  // The top folder, open for reading: for openat2(), fstatfs() and /proc/self/fd/N.
  [[nodiscard]] virtual int descriptor() const = 0;
  // Gives a file, folder or link that the gateway made to the sandbox's user. An empty `name`
  // means `parent` itself, which may then be any open file. Links are not followed.
  virtual Status hand_over(int parent, const char* name) const = 0;
  // True once the executor that made it has died: it can still be read, but no longer run in.
  [[nodiscard]] virtual bool is_lost() const = 0;
};

struct RunSpec {
  std::string account_id;  // Decides the place in the queue and the hosts that may be reached.
  Language language = Language::kPython;
  std::string code;
  std::vector<std::pair<std::string, std::string>> environment;  // The user's secrets.
  std::vector<std::string> packages;                             // To add to `package_lock`.
  std::string package_lock;  // From the workspace's last RunResult; empty at first.
  Millis timeout = 0;        // Of the code alone. 0 is the default; cut to the maximum.
};

struct RunResult {
  // ok, error, cancelled, or the limit hit: timeout, cpu, memory, processes, disk, inodes, output.
  std::string status;
  int exit_code = 0;    // 128 + N after signal N.
  Millis duration = 0;  // Of the code alone, without queueing and installing.
  // The names and versions of the workspace's packages, whose files are in a shared cache. Store
  // it with the workspace.
  std::string package_lock;
  // Lines for the end of standard error. They are not output, which may end in half a secret.
  std::vector<std::string> notes;
};

// Both are called on the thread that called run(). Either may be empty.
struct RunObserver {
  // Every byte, raw, in pieces cut anywhere. OutputBuffer keeps a head and a tail of them.
  std::function<void(Stream, std::string_view)> on_output;
  // Asked several times a second, also while queued.
  std::function<bool()> should_stop;
};

struct RunLimits {
  Millis default_timeout = 0;
  Millis max_timeout = 0;
  std::size_t kept_output_bytes = 0;  // Of each stream.
  std::int64_t default_memory_bytes = 0;
};

// Thread-safe.
class Sandboxes {
 public:
  virtual ~Sandboxes() = default;

  // kUnavailable, with the reason, where this machine cannot make a sandbox.
  [[nodiscard]] virtual Status available() = 0;
  // For a model: the languages, libraries and tools that exist. The text never changes once a
  // sandbox has worked.
  [[nodiscard]] virtual std::string describe_runtimes() = 0;
  [[nodiscard]] virtual RunLimits limits() const = 0;
  virtual Result<std::vector<std::string>> allowed_hosts(const std::string& account_id) = 0;

  virtual Result<std::unique_ptr<Volume>> create_volume(std::int64_t max_bytes,
                                                        std::int64_t max_inodes) = 0;

  // kRateLimited if run() would now refuse for a full queue. It spares filling a volume in vain.
  virtual Status check_queue(const std::string& account_id) = 0;

  // Installs packages, queues, and runs the code with `volume` as /workspace. Returns only when
  // every process of the sandbox is dead. Code that fails is a result, and so is a failed
  // installation. An error means that the code never ran: kInvalid (a package name), kRateLimited
  // (the queue), kCancelled, or kUnavailable, with the reason "volume_lost" if a new volume helps.
  virtual Result<RunResult> run(const RunSpec& spec, Volume& volume,
                                const RunObserver& observer) = 0;
};

}  // namespace sandgate::executor
