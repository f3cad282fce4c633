// Keeps a remote sandbox's folder and a workspace alike. Only what differs travels.
#pragma once

#include <map>

#include "executor/workspace/edit.h"
#include "gateway/execution/remote/command.h"

namespace sandgate::remote {

// For one sandbox, whose folder starts empty. After an error, drop both.
class FileSync {
 public:
  explicit FileSync(const Box& box) : box_(box) {}

  Status push(executor::Edit& edit);
  // Puts the sandbox's changes into `edit`.
  Status pull(executor::Edit& edit);
  // After the commit of that: what was pulled need not be pushed.
  void note_committed(const executor::Edit& edit);
  [[nodiscard]] bool has(const std::string& path) const { return remote_.contains(path); }

 private:
  using Versions = std::map<std::string, std::string>;  // By path.

  [[nodiscard]] Result<Command> run(std::vector<std::string> arguments) const;
  [[nodiscard]] Result<Versions> list() const;
  Status pack(executor::Edit& edit, const executor::WorkspaceFile& file);
  Status add_to_parcel(char kind, const executor::WorkspaceFile& file, std::string_view content);
  Status send_parcel();
  Status fetch(executor::Edit& edit, std::vector<std::string> arguments) const;

  const Box& box_;
  // What each side had when they were last alike.
  Versions stored_;
  Versions remote_;
  std::string parcel_;
};

}  // namespace sandgate::remote
