// Where a workspace's files lie in the clear while code on this machine can use them.
#pragma once

#include <cstdint>
#include <memory>

#include "common/result.h"

namespace sandgate::executor {

// A private tmpfs that no path on the host leads to. It is freed when this object and every
// descriptor into it are gone. It must not outlive the source that made it.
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

// Thread-safe.
class VolumeSource {
 public:
  virtual ~VolumeSource() = default;
  virtual Result<std::unique_ptr<Volume>> create_volume(std::int64_t max_bytes,
                                                        std::int64_t max_inodes) = 0;
};

}  // namespace sandgate::executor
