#include "gateway/execution/cell_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/log.h"
#include "common/text.h"
#include "gateway/execution/mime.h"

namespace sandgate::execution {
namespace {

constexpr int kKilledExitCode = 137;
constexpr std::size_t kMaxResults = 100;
constexpr std::size_t kMaxResultBytes = std::size_t{8} << 20;  // Of all together.

// How many bytes at the end of `text` begin a character that is not yet whole.
std::size_t unfinished_character_bytes(std::string_view text) {
  for (std::size_t count = 1; count <= std::min<std::size_t>(3, text.size()); ++count) {
    const std::string_view tail = text.substr(text.size() - count);
    if (static_cast<unsigned char>(tail.front()) >= 0xC0) {
      return utf8_character_length(tail) == 0 ? count : 0;
    }
  }
  return 0;
}

std::string name_some(const std::vector<std::string>& paths) {
  constexpr std::size_t kShownPaths = 5;
  std::vector<std::string> shown = paths;
  if (shown.size() > kShownPaths) {
    shown.resize(kShownPaths);
    shown.push_back(fmt::format("and {} more", paths.size() - kShownPaths));
  }
  return join(shown, ", ");
}

}  // namespace

std::vector<FileInfo> describe_files(const std::vector<executor::WorkspaceFile>& files,
                                     const std::vector<Secret>& secrets) {
  std::vector<FileInfo> described;
  if (files.empty()) {
    return described;
  }
  const SecretPatterns patterns(secrets, Secret::kMinValueBytes);
  described.reserve(files.size());
  for (const executor::WorkspaceFile& file : files) {
    described.push_back({.path = repair_utf8(patterns.mask(file.path)),
                         .size = file.size,
                         .mime = std::string(mime_of(file.path))});
  }
  return described;
}

void CellReport::Output::add_note(std::string_view note) {
  pass_on(fmt::format("{}sandgate: {}\n", is_mid_line_ ? "\n" : "", note), true);
}

void CellReport::Output::pass_on(std::string_view masked, bool is_last) {
  kept_.append(masked);
  is_mid_line_ = masked.empty() ? is_mid_line_ : !masked.ends_with('\n');
  if (!observer_->on_output) {
    return;
  }
  unsent_ += masked;
  const std::size_t ready = unsent_.size() - (is_last ? 0 : unfinished_character_bytes(unsent_));
  if (ready > 0) {
    observer_->on_output(stream_, repair_utf8(std::string_view(unsent_).substr(0, ready)));
    unsent_.erase(0, ready);
  }
}

CellReport::CellReport(const std::vector<Secret>& secrets, std::size_t kept_bytes,
                       const ExecutionObserver& observer)
    : secrets_(secrets),
      observer_(observer),
      patterns_(secrets),
      stdout_(OutputStream::kStdout, patterns_, kept_bytes, observer),
      stderr_(OutputStream::kStderr, patterns_, kept_bytes, observer) {}

executor::RunObserver CellReport::listener() {
  return {.on_output =
              [this](executor::Stream stream, std::string_view bytes) {
                (stream == executor::Stream::kStdout ? stdout_ : stderr_).append(bytes);
              },
          .on_result = [this](RichResult result) { add_result(std::move(result)); },
          .should_stop = observer_.should_stop};
}

void CellReport::add_result(RichResult result) {
  const std::size_t bytes = result.data.dump().size() + result.file.size();
  if (result_.results.size() == kMaxResults || result_bytes_ + bytes > kMaxResultBytes) {
    has_dropped_results_ = true;
    return;
  }
  result_bytes_ += bytes;
  mask_texts(result.data);
  result.file = patterns_.mask(result.file);
  result_.results.push_back(std::move(result));
}

// Each text by itself, since a mask could otherwise break the JSON.
void CellReport::mask_texts(Json& value) const {
  std::vector<Json*> ahead = {&value};
  while (!secrets_.empty() && !ahead.empty()) {
    Json& next = *ahead.back();
    ahead.pop_back();
    if (next.is_string()) {
      next = patterns_.mask(next.as_string());
    } else if (next.is_array()) {
      for (Json& item : next.edit_items()) {
        ahead.push_back(&item);
      }
    } else if (next.is_object()) {
      for (JsonMember& member : next.edit_members()) {
        member.key = patterns_.mask(member.key);
        ahead.push_back(&member.value);
      }
    } else if (next.is_number()) {
      const std::string digits = next.dump();
      if (std::string masked = patterns_.mask(digits); masked != digits) {
        next = std::move(masked);
      }
    }
  }
}

bool CellReport::finish(const executor::CellResult& cell) {
  result_.status = cell.run.status;
  result_.exit_code = cell.run.exit_code;
  result_.duration = cell.run.duration;
  result_.state_lost = cell.state_lost;
  const bool was_cut_off =
      cell.run.exit_code == kKilledExitCode ||
      (status() != ExecutionStatus::kOk && status() != ExecutionStatus::kError);
  stdout_.finish(was_cut_off);
  stderr_.finish(was_cut_off);
  if (has_dropped_results_) {
    add_note("some results were left out: a run can have 100, of 8 MB together");
  }
  for (const std::string& note : cell.run.notes) {
    add_note(note);
  }
  if (!cell.saved) {
    return note_failure_to_save(cell.saved.error());
  }
  note_what_was_refused(*cell.saved);
  result_.files = describe_files(cell.saved->written, secrets_);
  return true;
}

bool CellReport::note_failure_to_save(const Error& error) {
  // The user filled their quota from elsewhere while this was being saved.
  if (error.code == Code::kTooLarge) {
    add_note("no change to the workspace was saved. " + error.message);
    fail_with(ExecutionStatus::kDisk);
    return true;
  }
  log::error("execution_not_saved", {{"cause", error.message}});
  add_note(fmt::format("the server failed to store the files, so this run is free. {} ({})",
                       error.message, error.reason.empty() ? "server_error" : error.reason));
  fail_with(ExecutionStatus::kError);
  return false;
}

void CellReport::note_what_was_refused(const executor::SavedChanges& saved) {
  if (!saved.over_quota.empty()) {
    add_note("not saved, being over the workspace's disk quota: " + name_some(saved.over_quota));
  }
  if (!saved.too_long.empty()) {
    add_note("not saved, having paths over 1024 bytes: the contents of " +
             name_some(saved.too_long));
  }
  if (!saved.undone.empty()) {
    add_note(
        "put back as before the run, since a quota or the limit on paths could have lost what "
        "was moved: " +
        name_some(saved.undone));
  }
  if (!saved.kept_all()) {
    fail_with(ExecutionStatus::kDisk);
  }
}

void CellReport::fail_with(ExecutionStatus status) {
  if (result_.status == ExecutionStatus::kOk) {
    result_.status = status;
  }
}

ExecutionResult CellReport::take_result() {
  result_.stdout_text = stdout_.kept().text();
  result_.stderr_text = stderr_.kept().text();
  result_.truncated = stdout_.kept().truncated() || stderr_.kept().truncated();
  return std::move(result_);
}

}  // namespace sandgate::execution
