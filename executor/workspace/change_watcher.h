// Tells what was touched in a volume, through inotify. Comparing times is not enough: on tmpfs, a
// write through a mapping changes none.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "common/fd.h"

namespace sandgate::workspace {

// How much must be looked at to find every change. Each includes the one before.
enum class Scope : std::uint8_t {
  kTouchedFiles,
  kAllStamps,   // Something was moved or removed, or a folder changed.
  kAllContent,  // Events were lost.
};

struct Touched {
  Scope scope = Scope::kTouchedFiles;
  std::set<std::string> paths;  // By the folders' paths as they were when they were watched.
};

// Where the kernel refuses an instance or a watch, it reports kAllContent from then on.
class ChangeWatcher {
 public:
  ChangeWatcher();

  // Watching a folder again updates its path.
  void watch(int folder, const std::string& path);
  // What happened since the last call.
  Touched drain();
  // Whether drain() would report anything.
  bool has_news();
  // Gives its instance back to the kernel.
  void stop() { inotify_.reset(); }

 private:
  void note(int watch, std::uint32_t mask, const char* name, Touched& touched);

  Fd inotify_;
  Touched unreported_;
  std::map<int, std::string> folders_;
};

}  // namespace sandgate::workspace
