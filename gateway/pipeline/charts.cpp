#include "gateway/pipeline/charts.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "common/crypto.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/png_shrinker.h"
#include "gateway/providers/encoding/media.h"

namespace sandgate::pipeline {
namespace {

constexpr std::size_t kMostMediaBytes =
    18 * kMiB;  // In base64. Gemini's limit for a body is 20 MB.
constexpr std::size_t kResultsRemovedAtOnce = 5;
constexpr std::string_view kRemovalNote =
    "\n[The pictures of this run are no longer shown. Their files were not deleted.]";

// Oldest first.
std::vector<chat::ToolResult*> results_with_charts(std::vector<chat::Message>& messages) {
  std::vector<chat::ToolResult*> results;
  CodeCalls code_calls;
  for (chat::Message& message : messages) {
    for (chat::Part& part : message.parts) {
      if (const auto* call = part.as<chat::ToolCall>()) {
        code_calls.note(*call);
      } else if (auto* result = std::get_if<chat::ToolResult>(&part.content);
                 result != nullptr && !result->media.empty() && code_calls.answered_by(*result)) {
        results.push_back(result);
      }
    }
  }
  return results;
}

struct MediaLoad {
  std::ptrdiff_t count = 0;
  std::ptrdiff_t large = 0;
  std::ptrdiff_t bytes = 0;

  void add(const chat::Media& media, std::ptrdiff_t times) {
    count += times;
    large += providers::longest_side(media) > providers::kLongestSideAmongMany ? times : 0;
    bytes += times * std::ssize(media.base64);
  }

  [[nodiscard]] bool fits() const {
    return std::cmp_less_equal(count, large > 0 ? providers::kFewImages : providers::kMostImages) &&
           std::cmp_less_equal(bytes, kMostMediaBytes);
  }
};

}  // namespace

std::optional<chat::Media> chart_from(std::string_view bytes) {
  constexpr std::string_view kSignature = "\x89PNG\r\n\x1A\n";
  constexpr std::string_view kLastChunk = "IEND\xAE\x42\x60\x82";
  if (!bytes.starts_with(kSignature) || !bytes.ends_with(kLastChunk)) {
    return std::nullopt;
  }
  chat::Media chart{.mime = "image/png", .base64 = to_base64(bytes)};
  const std::uint32_t side = providers::longest_side(chart);
  if (side == 0 || side > providers::kLongestImageSide) {
    return std::nullopt;
  }
  const std::uint32_t factor = (side - 1) / providers::kLongestSideAmongMany + 1;
  if (const auto smaller = factor > 1 ? shrink_png(bytes, factor) : std::nullopt;
      smaller && smaller->size() <= kLargestChartBytes) {
    chart.base64 = to_base64(*smaller);
  }
  return chart;
}

void remove_charts(std::vector<chat::Message>& messages) {
  for (chat::ToolResult* result : results_with_charts(messages)) {
    result->media.clear();
  }
}

void remove_excess_charts(std::vector<chat::Message>& messages) {
  MediaLoad load;
  for (const chat::Media* media : providers::media_of(messages)) {
    load.add(*media, 1);
  }
  if (load.fits()) {
    return;
  }
  const std::vector<chat::ToolResult*> results = results_with_charts(messages);
  std::size_t removed = 0;
  // The newest result is the one that the model is waiting for, so it goes only if it must.
  const auto goes_on = [&] {
    return !load.fits() || (removed % kResultsRemovedAtOnce != 0 && removed + 1 < results.size());
  };
  for (; removed < results.size() && goes_on(); ++removed) {
    for (const chat::Media& chart : results[removed]->media) {
      load.add(chart, -1);
    }
  }
  if (!load.fits()) {
    return;  // The client's own media are beyond these limits, so its model has wider ones.
  }
  for (chat::ToolResult* result : std::span(results).first(removed)) {
    result->media.clear();
    result->text += kRemovalNote;
  }
}

}  // namespace sandgate::pipeline
