#include "executor/workspace/stored_edit.h"

#include <fmt/core.h>

#include <climits>

#include "executor/workspace/paths.h"

namespace sandgate::workspace {
namespace {

class StoredEdit final : public executor::Edit {
 public:
  StoredEdit(std::unique_ptr<Writer> writer, WriterSource create)
      : create_(std::move(create)), writer_(std::move(writer)) {}

  [[nodiscard]] Listing listing() const override {
    Listing listing;
    if (writer_) {
      writer_->workspace().view([&](const Manifest& manifest) {
        for (const auto& [path, entry] : manifest.entries()) {
          std::string version = fmt::format("{} {} {} {}", static_cast<int>(entry.kind), entry.mode,
                                            entry.modified_ns, entry.link_target);
          version.append(entry.content.hash.begin(), entry.content.hash.end());
          listing[path] = {.file = describe(path, entry), .version = std::move(version)};
        }
      });
    }
    return listing;
  }

  [[nodiscard]] std::string package_lock() const override {
    return writer_ ? writer_->workspace().package_lock() : std::string();
  }

  Status read(const std::string& path, const ByteSink& sink) override {
    const StoredWorkspace& workspace = writer_->workspace();
    const Content content =
        workspace.view([&](const Manifest& now) { return now.entries().at(path).content; });
    return workspace.reader(PackReader::Fetch::kExact).read(content, sink);
  }

  void remove(const std::string& path) override {
    CHECK_INVARIANT(!pack_);
    if (writer_) {
      record_.changes.merge(
          writer_->workspace().view([&](const Manifest& now) { return now.removal_of(path); }));
    }
  }

  Status put(const executor::WorkspaceFile& file, const ByteSource& content) override {
    const bool is_link = file.kind == FileKind::kLink;
    const std::string& target = file.link_target;
    if (!check_path(file.path) ||
        (is_link && (target.empty() || target.size() >= PATH_MAX || target.contains('\0')))) {
      return fail(
          Code::kTooLarge,
          fmt::format("A path has more than {} bytes, or cannot be stored.", kMaxPathBytes));
    }
    TRY_OK(begin_writing());
    Entry entry{.kind = file.kind,
                .mode = file.mode & kPermissionBits,
                .modified_ns = to_nanos(file.modified_at / kSecond,
                                        file.modified_at % kSecond * kNanosPerMilli),
                .link_target = is_link ? target : ""};
    entry.content.size = file.kind == FileKind::kFile ? file.size : 0;
    // What is new must fit by itself, so that no more is ever written than the quota allows.
    added_.add(file.path, entry);
    TRY_OK(check_quota(writer_->workspace().storage().options, added_, allowance_));
    if (file.kind == FileKind::kFile) {
      TRY(entry.content, pack_->add(content));
      saved_.written.push_back(describe(file.path, entry));
    }
    const Status placed = writer_->workspace().view(
        [&](const Manifest& now) { return now.place(file.path, entry, record_.changes); });
    return placed ? placed : fail(Code::kTooLarge, placed.error().message);
  }

  Result<executor::SavedChanges> commit(const std::string& lock) override {
    if (lock != package_lock()) {
      record_.package_lock = lock;
    } else if (record_.changes.empty()) {
      return saved_;
    }
    TRY_OK(begin_writing());
    StoredWorkspace& workspace = writer_->workspace();
    const Usage wanted =
        workspace.view([&](const Manifest& now) { return now.usage_after(record_.changes); });
    TRY_OK(check_quota(workspace.storage().options, wanted, allowance_));
    TRY_OK(pack_->finish());
    TRY_OK(writer_->commit(record_, pack_.get()));
    return saved_;
  }

 private:
  Status begin_writing() {
    if (!writer_) {
      TRY(writer_, create_());
    }
    if (!pack_) {
      TRY(allowance_, writer_->workspace().allowance());
      pack_ = std::make_unique<NewPack>(writer_->workspace());
    }
    return {};
  }

  WriterSource create_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<NewPack> pack_;
  Usage allowance_;
  Usage added_;
  ManifestRecord record_;
  executor::SavedChanges saved_;
};

}  // namespace

std::unique_ptr<executor::Edit> make_edit(std::unique_ptr<Writer> writer, WriterSource create) {
  return std::make_unique<StoredEdit>(std::move(writer), std::move(create));
}

}  // namespace sandgate::workspace
