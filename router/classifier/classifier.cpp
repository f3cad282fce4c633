#include "router/classifier/classifier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "common/embedded.h"
#include "common/result.h"
#include "router/classifier/features.h"

namespace sandgate {
EmbeddedFiles classifier_files();
}

namespace sandgate::router {
namespace {

static_assert(std::endian::native == std::endian::little, "the weights are little-endian");

constexpr std::string_view kMagic = "sgroute1";
// The outputs: the tasks, the follow-up's log odds, and the two parts of the difficulty.
constexpr std::size_t kFollowUpOutput = kTaskCount;
constexpr std::size_t kRemainderOutput = kFollowUpOutput + 1;
constexpr std::size_t kFirstBandOutput = kRemainderOutput + 1;
constexpr std::size_t kBands = 5;
constexpr std::size_t kOutputs = kFirstBandOutput + kBands;
constexpr std::size_t kLevels = 256;
constexpr std::size_t kQuantiles = 33;
constexpr double kSureOfSimple = 0.5;
constexpr double kRiskOfHardWork = 0.05;

using Outputs = std::array<float, kOutputs>;

// Views of the parts of the file that router/training/weights.py writes, in their order there.
struct Weights {
  std::string_view biases;      // A float for each output.
  std::string_view levels;      // For each output, the floats that the bytes of `rows` stand for.
  std::string_view band_gains;  // A float for each band of difficulty.
  std::string_view quantiles;   // Of the expected gain, as rising floats.
  std::string_view bucket_starts;
  std::string_view hashes;
  std::string_view rows;  // A byte for each output.
};

Weights locate_weights() {
  std::string_view file = classifier_files().front().content;
  const auto take = [&file](std::size_t bytes) {
    CHECK_INVARIANT(bytes <= file.size());
    const std::string_view part = file.substr(0, bytes);
    file.remove_prefix(bytes);
    return part;
  };
  const std::string_view magic = take(kMagic.size());
  const std::size_t entries = item_at<std::uint32_t>(take(sizeof(std::uint32_t)), 0);
  const Weights weights{
      .biases = take(kOutputs * sizeof(float)),
      .levels = take(kOutputs * kLevels * sizeof(float)),
      .band_gains = take(kBands * sizeof(float)),
      .quantiles = take(kQuantiles * sizeof(float)),
      .bucket_starts = take(Lexicon::kBucketStarts * sizeof(std::uint32_t)),
      .hashes = take(entries * sizeof(std::uint32_t)),
      .rows = take((kHashedRows + (entries * kRoleCount)) * kOutputs),
  };
  CHECK_INVARIANT(magic == kMagic && file.empty());
  return weights;
}

Outputs sum_rows(const std::vector<Feature>& features, const Weights& weights) {
  auto sums = item_at<Outputs>(weights.biases, 0);
  for (const Feature& feature : features) {
    const auto row = item_at<std::array<std::uint8_t, kOutputs>>(weights.rows, feature.row);
    for (std::size_t output = 0; output < kOutputs; ++output) {
      const std::size_t level = (output * kLevels) + row[output];
      sums[output] += feature.value * item_at<float>(weights.levels, level);
    }
  }
  return sums;
}

template <std::size_t kCount>
std::array<double, kCount> softmax(std::span<const float, kCount> outputs) {
  const float highest = *std::max_element(outputs.begin(), outputs.end());
  std::array<double, kCount> shares{};
  double total = 0;
  for (std::size_t i = 0; i < kCount; ++i) {
    shares[i] = std::exp(outputs[i] - highest);
    total += shares[i];
  }
  for (double& share : shares) {
    share /= total;
  }
  return shares;
}

// How much likelier a strong model is to be right than a weak one.
float expected_gain(const Outputs& outputs, const Weights& weights) {
  const auto bands = softmax(std::span(outputs).subspan<kFirstBandOutput, kBands>());
  float gain = outputs[kRemainderOutput];
  for (std::size_t band = 0; band < kBands; ++band) {
    gain += static_cast<float>(bands[band]) * item_at<float>(weights.band_gains, band);
  }
  return gain;
}

double rank_among_quantiles(float raw, const Weights& weights) {
  const auto quantiles = item_at<std::array<float, kQuantiles>>(weights.quantiles, 0);
  const auto* above = std::upper_bound(quantiles.begin() + 1, quantiles.end() - 1, raw);
  const float below = *(above - 1);
  const double steps =
      static_cast<double>(above - 1 - quantiles.begin()) + ((raw - below) / (*above - below));
  return std::clamp(steps / (kQuantiles - 1), 0.0, 1.0);
}

}  // namespace

Task Scores::task() const {
  static_assert(static_cast<std::size_t>(Task::kSimple) == kTaskCount - 1);
  if (of(Task::kSimple) > kSureOfSimple &&
      of(Task::kReasoning) + of(Task::kCodeReview) < kRiskOfHardWork) {
    return Task::kSimple;
  }
  return static_cast<Task>(std::max_element(tasks.begin(), tasks.end() - 1) - tasks.begin());
}

Scores classify(std::string_view prompt) {
  static const Weights weights = locate_weights();
  const Lexicon lexicon(weights.bucket_starts, weights.hashes);
  const Outputs outputs = sum_rows(extract_features(prompt, lexicon), weights);
  return {.tasks = softmax(std::span(outputs).first<kTaskCount>()),
          .difficulty = rank_among_quantiles(expected_gain(outputs, weights), weights),
          .follow_up = 1 / (1 + std::exp(-static_cast<double>(outputs[kFollowUpOutput])))};
}

}  // namespace sandgate::router
