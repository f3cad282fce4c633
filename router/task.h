// The kinds of work that a prompt can ask for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sandgate::router {

// The order is that of the classifier's outputs.
enum class Task : std::uint8_t {
  kCode,
  kCodeReview,
  kReasoning,
  kDataAnalysis,
  kWriting,
  kKnowledge,
  kSimple,
};

constexpr std::size_t kTaskCount = 7;
constexpr std::array<std::string_view, kTaskCount> kTaskNames = {
    "code", "code_review", "reasoning", "data_analysis", "writing", "knowledge", "simple"};

constexpr std::size_t index_of(Task task) { return static_cast<std::size_t>(task); }
constexpr std::string_view task_name(Task task) { return kTaskNames.at(index_of(task)); }

constexpr std::optional<Task> parse_task(std::string_view name) {
  for (std::size_t task = 0; task < kTaskCount; ++task) {
    if (kTaskNames.at(task) == name) {
      return static_cast<Task>(task);
    }
  }
  return std::nullopt;
}

}  // namespace sandgate::router
