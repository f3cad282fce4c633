#include "gateway/execution/remote/file_sync.h"

#include "common/crypto.h"
#include "common/embedded.h"
#include "gateway/execution/remote/entry_line.h"

namespace sandgate {
EmbeddedFiles remote_scripts();
}

namespace sandgate::remote {
namespace {

using executor::FileKind;
using executor::WorkspaceFile;

// This time is charged to nobody, and code can draw it out.
constexpr Millis kTransferTimeout = kMinute;
constexpr std::size_t kParcelBytes = 4 * kMiB;
constexpr std::size_t kMaxListingBytes = 64 * kMiB;
constexpr std::size_t kMaxArgumentBytes = 256 * kKiB;
// Unlike /tmp, code rarely fills it.
constexpr const char* kParcelPath = "/dev/shm/.sandgate-parcel";

}  // namespace

Result<Command> FileSync::run(std::vector<std::string> arguments) const {
  arguments.emplace(arguments.begin(), remote_scripts().front().content);
  return Command::start(box_, R"(exec python3 -I -S -c "$0" "$@")", arguments, kTransferTimeout);
}

Result<FileSync::Versions> FileSync::list() const {
  TRY(Command command, run({"list"}));
  Versions found;
  for (std::size_t bytes = 0; bytes < kMaxListingBytes;) {
    TRY(const std::optional<std::string> line, command.read_line());
    if (!line) {
      return found;
    }
    TRY(const WorkspaceFile file, parse_entry_line(*line));
    bytes += line->size();
    found[file.path] = *line;
  }
  return fail(Code::kTooLarge,
              "The sandbox has more files than a workspace may (workspaces.max_files).");
}

Status FileSync::push(executor::Edit& edit) {
  const executor::Edit::Listing listing = edit.listing();
  std::vector<std::string> changed;
  for (const auto& [path, version] : stored_) {
    if (!listing.contains(path)) {
      TRY_OK(add_to_parcel('r', {.path = path}, ""));
      remote_.erase(path);
    }
  }
  for (const auto& [path, listed] : listing) {
    if (const auto known = stored_.find(path);
        known == stored_.end() || known->second != listed.version) {
      TRY_OK(pack(edit, listed.file));
      changed.push_back(path);
    }
  }
  TRY_OK(send_parcel());
  // Of other files, the next pull has yet to find what background work has done to them.
  TRY(Versions found, changed.empty() ? Versions() : list());
  for (const std::string& path : changed) {
    remote_[path] = found[path];
  }
  stored_.clear();
  for (const auto& [path, listed] : listing) {
    stored_[path] = listed.version;
  }
  return {};
}

Status FileSync::pack(executor::Edit& edit, const WorkspaceFile& file) {
  if (file.kind != FileKind::kFile) {
    return add_to_parcel(kind_letter(file.kind), file, file.link_target);
  }
  TRY_OK(add_to_parcel('f', file, ""));
  return edit.read(file.path,
                   [&](std::string_view bytes) { return add_to_parcel('a', file, bytes); });
}

Status FileSync::add_to_parcel(char kind, const WorkspaceFile& file, std::string_view content) {
  parcel_.append(entry_line(kind, file, content.size())).append(content);
  return parcel_.size() < kParcelBytes ? Status() : send_parcel();
}

Status FileSync::send_parcel() {
  if (parcel_.empty()) {
    return {};
  }
  TRY_OK(box_.upload(kParcelPath, std::exchange(parcel_, {})));
  TRY(Command command, run({"apply", kParcelPath}));
  return command.finish();
}

Status FileSync::pull(executor::Edit& edit) {
  TRY(Versions found, list());
  for (const auto& [path, line] : remote_) {
    // A line starts with its kind.
    if (const auto now = found.find(path);
        now == found.end() || !line.starts_with(now->second.front())) {
      edit.remove(path);
    }
  }
  std::vector<std::string> batch;
  std::size_t bytes = 0;
  for (const auto& [path, line] : found) {
    if (const auto known = remote_.find(path); known != remote_.end() && known->second == line) {
      continue;
    }
    bytes += batch.emplace_back(to_hex(path)).size();
    if (bytes > kMaxArgumentBytes) {
      TRY_OK(fetch(edit, std::exchange(batch, {})));
      bytes = 0;
    }
  }
  TRY_OK(batch.empty() ? Status() : fetch(edit, std::move(batch)));
  remote_ = std::move(found);
  return {};
}

Status FileSync::fetch(executor::Edit& edit, std::vector<std::string> arguments) const {
  arguments.emplace(arguments.begin(), "send");
  TRY(Command command, run(std::move(arguments)));
  while (true) {
    TRY(const std::optional<std::string> line, command.read_line());
    if (!line) {
      return {};
    }
    TRY(WorkspaceFile file, parse_entry_line(*line));
    if (file.kind != FileKind::kFile) {
      TRY_OK(command.read(std::exchange(file.size, 0), [&](std::string_view bytes) {
        file.link_target += bytes;
        return Status();
      }));
      file.modified_at = system_clock().now();
    }
    TRY_OK(edit.put(file,
                    [&](const executor::ByteSink& sink) { return command.read(file.size, sink); }));
  }
}

void FileSync::note_committed(const executor::Edit& edit) {
  stored_.clear();
  for (const auto& [path, listed] : edit.listing()) {
    if (has(path)) {
      stored_[path] = listed.version;
    }
  }
}

}  // namespace sandgate::remote
