#include "executor/workspace/change_watcher.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "common/log.h"
#include "executor/workspace/paths.h"

namespace sandgate::workspace {
namespace {

constexpr std::uint32_t kInPlace = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE;
constexpr std::uint32_t kRearranged = IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;

void warn_of_limit(std::string_view call) {
  log::warn("workspace_watch_refused",
            {{"cause", fail_errno(call).error().message},
             {"effect", "each run hashes the whole workspace; raise the fs.inotify limits"}});
}

}  // namespace

ChangeWatcher::ChangeWatcher() : inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (!inotify_) {
    warn_of_limit("inotify_init1");
  }
}

void ChangeWatcher::watch(int folder, const std::string& path) {
  if (!inotify_) {
    return;
  }
  const std::string handle = "/proc/self/fd/" + std::to_string(folder);
  const int watch =
      inotify_add_watch(inotify_.get(), handle.c_str(), kInPlace | kRearranged | IN_ONLYDIR);
  if (watch < 0) {
    warn_of_limit("inotify_add_watch");
    inotify_.reset();
    return;
  }
  folders_[watch] = path;
}

Touched ChangeWatcher::drain() {
  constexpr std::size_t kBufferBytes = 8192;
  alignas(inotify_event) std::array<char, kBufferBytes> buffer{};
  Touched touched = std::exchange(unreported_, {});
  while (inotify_) {
    const ssize_t count = read(inotify_.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EAGAIN) {
      return touched;
    }
    if (count <= 0 && errno != EINTR) {
      inotify_.reset();
    }
    for (ssize_t offset = 0; offset < count;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + offset);
      note(event->wd, event->mask, event->len > 0 ? event->name : nullptr, touched);
      offset += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    }
  }
  return {.scope = Scope::kAllContent};
}

bool ChangeWatcher::has_news() {
  unreported_ = drain();
  return unreported_.scope != Scope::kTouchedFiles || !unreported_.paths.empty();
}

void ChangeWatcher::note(int watch, std::uint32_t mask, const char* name, Touched& touched) {
  const auto folder = folders_.find(watch);
  if (folder == folders_.end()) {  // An overflow has no watch.
    touched.scope = Scope::kAllContent;
    return;
  }
  // The top folder's mode is not stored, and is set again for every run. A parent tells of the
  // rest.
  if (name == nullptr && (mask & IN_ATTRIB) != 0) {
    return;
  }
  if ((mask & ~kInPlace) != 0) {
    touched.scope = std::max(touched.scope, Scope::kAllStamps);
  }
  if (name != nullptr) {
    touched.paths.insert(join_path(folder->second, name));
  }
  if ((mask & IN_IGNORED) != 0) {
    folders_.erase(folder);
  }
}

}  // namespace sandgate::workspace
