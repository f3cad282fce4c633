#include "executor/packages/cache.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <map>
#include <mutex>

#include "common/crypto.h"
#include "common/text.h"
#include "executor/wire.h"
#include "executor/workspace/manifest.h"

namespace sandgate::executor {
namespace {

constexpr std::string_view kUnfinished = "unfinished-";
constexpr std::string_view kAnswerEnding = ".pins";
constexpr const char* kSizeFile = "/.sandgate-size";
constexpr std::size_t kMaxAnswerBytes = std::size_t{4} << 20;
constexpr std::int64_t kBytesPerEntry = 4096;
constexpr int kMaxDepth = 64;
constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

void remove_tree(const std::string& path) {
  const auto remove_entry = [](const char* entry, const struct stat*, int, FTW*) {
    std::remove(entry);
    return 0;
  };
  nftw(path.c_str(), remove_entry, kMaxDepth, FTW_DEPTH | FTW_PHYS);
}

UnixMillis modified_at(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return 0;
  }
  return workspace::to_nanos(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) /
         workspace::kNanosPerMilli;
}

// Follows no link, opens nothing but files and folders, and makes all readable to sandboxes.
class TreeCopy {
 public:
  // Is given the size of the next entry, and that of all before it.
  using ClaimRoom = std::function<Result<DiskSpace::Claim>(std::int64_t, std::int64_t)>;

  TreeCopy(std::int64_t max_bytes, ClaimRoom claim_room)
      : max_bytes_(max_bytes), claim_room_(std::move(claim_room)) {}

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

  Status copy_folder(int from, const std::string& source, int to, const std::string& target,
                     int depth = 0) {
    if (depth > kMaxDepth) {
      return fail(Code::kTooLarge, "the packages' folders are nested too deeply");
    }
    TRY(const Fd original, checked_fd(openat(from, source.c_str(), kFolderFlags), "open"));
    TRY_OK(checked(mkdirat(to, target.c_str(), 0700), "mkdir"));
    TRY(const Fd copy, checked_fd(openat(to, target.c_str(), kFolderFlags), "open"));
    for (const std::string& name : list_folder(original.get(), ".")) {
      TRY_OK(copy_entry(original.get(), copy.get(), name, depth));
    }
    return checked(fchmod(copy.get(), 0755), "chmod");
  }

 private:
  Status copy_entry(int from, int to, const std::string& name, int depth) {
    struct stat status{};
    TRY_OK(checked(fstatat(from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "stat"));
    const std::int64_t size = std::max<std::int64_t>(status.st_size, kBytesPerEntry);
    bytes_ += size;
    if (bytes_ > max_bytes_) {
      return fail(Code::kTooLarge, "the packages are larger than sandbox.packages.cache_mb");
    }
    TRY(const DiskSpace::Claim room, claim_room_(size, bytes_ - size));
    if (S_ISDIR(status.st_mode)) {
      return copy_folder(from, name, to, name, depth + 1);
    }
    if (S_ISLNK(status.st_mode)) {
      std::array<char, PATH_MAX> target{};
      TRY_OK(checked(readlinkat(from, name.c_str(), target.data(), target.size() - 1), "readlink"));
      return checked(symlinkat(target.data(), to, name.c_str()), "symlink");
    }
    return S_ISREG(status.st_mode) ? copy_file(from, to, name.c_str(), status) : Status();
  }

  static Status copy_file(int from, int to, const char* name, const struct stat& status) {
    TRY(const Fd original,
        checked_fd(openat(from, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC), "open"));
    TRY(const Fd copy,
        checked_fd(openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "open"));
    for (ssize_t sent = 1; sent > 0;) {
      sent = sendfile(copy.get(), original.get(), nullptr, INT_MAX);
      TRY_OK(checked(sent, "writing to the package cache"));
    }
    // Python trusts a compiled file only if its source has kept its time.
    const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
    TRY_OK(checked(futimens(copy.get(), times.data()), "futimens"));
    return checked(fchmod(copy.get(), (status.st_mode & S_IXUSR) != 0 ? 0755 : 0644), "chmod");
  }

  std::int64_t max_bytes_;
  ClaimRoom claim_room_;
  std::int64_t bytes_ = 0;
};

struct StoredSet {
  UnixMillis used_at = 0;
  std::int64_t bytes = 0;
  std::string name;
};

}  // namespace

struct PackageCache::State {
  std::string folder;
  std::int64_t max_bytes = 0;
  DiskSpace* disk = nullptr;
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<void>> leases;

  [[nodiscard]] std::string path_of(std::string_view name) const {
    return folder + "/" + std::string(name);
  }
  [[nodiscard]] std::string scratch_path() const {
    return path_of(std::string(kUnfinished) + random_token(16));
  }

  Lease lease(const std::string& name) {
    Lease held = leases[name].lock();
    if (!held) {
      held = std::make_shared<char>();
      leases[name] = held;
    }
    return held;
  }

  Result<DiskSpace::Claim> claim_room(std::int64_t bytes, std::int64_t written) {
    while (true) {
      Result<DiskSpace::Claim> room = disk->claim(bytes, written);
      if (room || !remove_oldest()) {
        return room;
      }
    }
  }

  Status fill(const std::string& scratch, int parent, const std::string& source) {
    TreeCopy copy(max_bytes, [this](std::int64_t bytes, std::int64_t written) {
      return claim_room(bytes, written);
    });
    TRY_OK(copy.copy_folder(parent, source, AT_FDCWD, scratch));
    TRY_OK(write_file_durably(scratch + kSizeFile, std::to_string(copy.bytes())));
    // A set that has its name must be whole, also after a power cut.
    TRY(const Fd written, checked_fd(open(scratch.c_str(), kFolderFlags), "open"));
    return checked(syncfs(written.get()), "syncfs");
  }

  // Newest first. Old answers are dropped on the way.
  [[nodiscard]] std::vector<StoredSet> survey() const {
    std::vector<StoredSet> sets;
    for (const std::string& name : list_folder(AT_FDCWD, folder)) {
      const std::string path = path_of(name);
      if (name.ends_with(kAnswerEnding) && modified_at(path) < system_clock().now() - kDay) {
        unlink(path.c_str());
      } else if (from_hex(name)) {
        const auto bytes = parse_int(read_file(path + kSizeFile, 32).value_or(""));
        sets.push_back({modified_at(path), bytes.value_or(0), name});
      }
    }
    std::sort(sets.begin(), sets.end(),
              [](const StoredSet& a, const StoredSet& b) { return a.used_at > b.used_at; });
    return sets;
  }

  void evict() {
    std::int64_t total = 0;
    for (const StoredSet& set : survey()) {
      total += set.bytes;
      if (total > max_bytes && remove_if_unused(set.name)) {
        total -= set.bytes;
      }
    }
  }

  // False if no set can be spared.
  bool remove_oldest() {
    const std::vector<StoredSet> sets = survey();
    return std::any_of(sets.rbegin(), sets.rend(),
                       [this](const StoredSet& set) { return remove_if_unused(set.name); });
  }

  bool remove_if_unused(const std::string& name) {
    const std::string scratch = scratch_path();
    {
      const std::lock_guard lock(mutex);
      if (!leases[name].expired() || rename(path_of(name).c_str(), scratch.c_str()) != 0) {
        return false;
      }
      leases.erase(name);
    }
    remove_tree(scratch);
    return true;
  }
};

PackageCache::PackageCache(std::string folder, std::int64_t max_bytes, DiskSpace& disk)
    : state_(std::make_unique<State>()) {
  state_->folder = std::move(folder);
  state_->max_bytes = max_bytes;
  state_->disk = &disk;
  for (const std::string& name : list_folder(AT_FDCWD, state_->folder)) {
    if (name.starts_with(kUnfinished)) {
      remove_tree(state_->path_of(name));
    }
  }
  (void)state_->claim_room(0, 0);
}

PackageCache::~PackageCache() = default;

PackageCache::Lease PackageCache::use(const std::string& name) {
  const std::lock_guard lock(state_->mutex);
  const bool is_there = utimensat(AT_FDCWD, state_->path_of(name).c_str(), nullptr, 0) == 0;
  return is_there ? state_->lease(name) : nullptr;
}

Result<PackageCache::Lease> PackageCache::store(const std::string& name, int parent,
                                                const std::string& source) {
  const std::string scratch = state_->scratch_path();
  Status stored = state_->fill(scratch, parent, source);
  Lease lease;
  if (stored) {
    const std::lock_guard lock(state_->mutex);
    lease = state_->lease(name);
    // Another request may have installed the same set meanwhile.
    if (const std::string path = state_->path_of(name); !path_exists(path)) {
      stored = checked(rename(scratch.c_str(), path.c_str()), "rename");
    }
  }
  remove_tree(scratch);
  TRY_OK(stored);
  state_->evict();
  return lease;
}

std::optional<std::string> PackageCache::recall(const std::string& request) {
  const std::string path = state_->path_of(request + std::string(kAnswerEnding));
  const Result<std::string> answer = read_file(path, kMaxAnswerBytes);
  if (!answer || modified_at(path) < system_clock().now() - kDay) {
    return std::nullopt;
  }
  return *answer;
}

void PackageCache::remember(const std::string& request, const std::string& answer) {
  // Without it, the next request only takes longer.
  (void)write_file_durably(state_->path_of(request + std::string(kAnswerEnding)), answer);
}

}  // namespace sandgate::executor
