#include "router/assessment.h"

#include <algorithm>
#include <numeric>

#include "common/text.h"
#include "router/classifier/classifier.h"

namespace sandgate::router {
namespace {

constexpr std::size_t kMaxTurnsRead = 32;
// A longer turn says for itself what it wants. This also bounds the time spent on looking back.
constexpr std::size_t kMaxFollowUpBytes = 200;
constexpr double kIsFollowUp = 0.5;
// The system prompt is read only below this confidence, and then has less than half of the vote.
constexpr double kAskSystemBelow = 0.5;
constexpr double kSystemShare = 0.35;
// With files at hand, "what is the average age?" is about them.
constexpr double kDataOddsWithFiles = 4;

// A coding agent's turn is a step of work in a repository, however little the person typed.
constexpr double kLeastDifficultyOfAgent = 0.65;

// Coding agents put notes of their own before and after what the person typed.
constexpr std::string_view kAgentsTags[] = {
    "system-reminder",     "environment_context", "user_instructions",    "INSTRUCTIONS",
    "environment_details", "ide_opened_file",     "local-command-stdout", "ide_selection"};
constexpr std::string_view kAgentsHeading = "# AGENTS.md instructions";
constexpr int kMostNotesInTurn = 32;
constexpr std::size_t kBytesAroundTag = 8;

// False if the text neither begins nor ends with a note.
bool remove_note(std::string_view& text) {
  for (const std::string_view tag : kAgentsTags) {
    const std::string opening = "<" + std::string(tag) + ">";
    const std::string closing = "</" + std::string(tag) + ">";
    if (const auto end = text.starts_with(opening) ? text.find(closing) : std::string_view::npos;
        end != std::string_view::npos) {
      text = trim(text.substr(end + closing.size()));
      return true;
    }
    if (const auto start = text.ends_with(closing) ? text.rfind(opening) : std::string_view::npos;
        start != std::string_view::npos) {
      text = trim(text.substr(0, start));
      return true;
    }
  }
  return false;
}

std::string_view typed_part(std::string_view turn) {
  if (turn.starts_with(kAgentsHeading)) {
    turn.remove_prefix(std::min(turn.find('<'), turn.size()));
  }
  if (!utf8_head(turn, kBytesAroundTag).contains('<') &&
      !utf8_tail(turn, kBytesAroundTag).contains('>')) {
    return turn;
  }
  std::string_view text = trim(turn);
  for (int notes = 0; notes < kMostNotesInTurn; ++notes) {
    if (!(text.starts_with('<') || text.ends_with('>')) || !remove_note(text)) {
      break;
    }
  }
  return text;
}

struct Turn {
  Scores scores;
  bool is_earlier = false;
};

// The latest turn that stands on its own, or else the earliest that was read.
std::optional<Turn> find_request(const std::vector<std::string_view>& turns) {
  std::optional<Turn> found;
  for (std::size_t back = 0; back < std::min(turns.size(), kMaxTurnsRead); ++back) {
    const std::string_view text = typed_part(turns[turns.size() - 1 - back]);
    const bool is_short = text.size() <= kMaxFollowUpBytes;
    if (is_short && trim(text).empty()) {
      continue;
    }
    found = Turn{.scores = classify(text), .is_earlier = back > 0};
    if (!is_short || found->scores.follow_up < kIsFollowUp) {
      break;
    }
  }
  return found;
}

void blend_in(const Scores& system, Scores& scores) {
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    scores.tasks.at(task) += kSystemShare * (system.tasks.at(task) - scores.tasks.at(task));
  }
}

void favour_data_analysis(Scores& scores) {
  scores.tasks.at(static_cast<std::size_t>(Task::kDataAnalysis)) *= kDataOddsWithFiles;
  const double total = std::accumulate(scores.tasks.begin(), scores.tasks.end(), 0.0);
  for (double& share : scores.tasks) {
    share /= total;
  }
}

}  // namespace

Assessment assess(const Query& query) {
  const std::optional<Turn> request = find_request(query.user_turns);
  if (query.is_coding_agent) {
    // Of the tasks, this one has the results of agents that mend repositories.
    return {
        .task = Task::kCodeReview,
        .confidence = 1,
        .difficulty = std::max(request ? request->scores.difficulty : 0, kLeastDifficultyOfAgent),
        .remark = " (a coding agent)"};
  }
  if (!request && query.system.empty()) {
    // Only an attachment, and no confidence.
    const bool has_data = query.agent_loop && query.workspace_has_files;
    return {.task = has_data ? Task::kDataAnalysis : Task::kKnowledge};
  }
  Scores scores = request ? request->scores : classify(query.system);
  if (request && !query.system.empty() && scores.of(scores.task()) < kAskSystemBelow) {
    blend_in(classify(query.system), scores);
  }
  if (query.agent_loop && query.workspace_has_files) {
    favour_data_analysis(scores);
  }
  const Task task = scores.task();
  return {.task = task,
          .confidence = scores.of(task),
          .difficulty = scores.difficulty,
          .remark = request && request->is_earlier ? " (from an earlier turn)" : ""};
}

bool is_coding_tool(std::string_view name) {
  constexpr std::string_view kNames[] = {"apply_patch",
                                         "bash",
                                         "edit_file",
                                         "exec_command",
                                         "execute_command",
                                         "local_shell",
                                         "multiedit",
                                         "replace_in_file",
                                         "run_in_terminal",
                                         "run_shell_command",
                                         "shell",
                                         "shell_command",
                                         "str_replace_based_edit_tool",
                                         "run_terminal_cmd",
                                         "write_to_file"};
  return std::ranges::any_of(
      kNames, [&](std::string_view known) { return equals_ignoring_case(known, name); });
}

}  // namespace sandgate::router
