#include "router/evidence/experience.h"

#include <algorithm>
#include <cmath>

namespace sandgate::router {
namespace {

void scale_judgements(Tally& tally, double factor) {
  tally.judged *= factor;
  tally.bad *= factor;
  tally.expected *= factor;
  tally.faded -= std::log(factor);
}

void scale_answers(Tally& tally, double factor) {
  tally.answers *= factor;
  tally.faults *= factor;
  tally.late *= factor;
}

void add_share(Tally& tally, const Judgement& judgement, double share) {
  const double weight = share * judgement.weight;
  tally.judged = std::max(0.0, tally.judged + weight);
  tally.bad = std::max(0.0, tally.bad + (weight * judgement.bad));
  tally.expected = std::max(0.0, tally.expected + (weight * judgement.expected));
}

}  // namespace

double Tally::left_at(UnixMillis now) const {
  constexpr Millis kUntilNothingIsLeft = 30 * kHalfLife;
  return std::exp2(-static_cast<double>(std::clamp<Millis>(now - as_of, 0, kUntilNothingIsLeft)) /
                   kHalfLife);
}

void Tally::fade_to(UnixMillis now) {
  const double left = left_at(now);
  scale_judgements(*this, left);
  scale_answers(*this, left);
  as_of = std::max(as_of, now);
}

void Tally::add_answer(bool is_faulty, double lateness) {
  if (answers + 1 > kMostAnswers) {
    scale_answers(*this, (kMostAnswers - 1) / answers);
  }
  answers += 1;
  faults += is_faulty ? 1 : 0;
  late += is_faulty ? 0 : lateness;
}

double Tally::add(const Judgement& judgement) {
  if (judged + judgement.weight > kMostJudged) {
    scale_judgements(*this, (kMostJudged - judgement.weight) / judged);
  }
  add_share(*this, judgement, 1);
  return faded;
}

void Tally::take_back(const Judgement& judgement, double mark) {
  add_share(*this, judgement, -std::min(1.0, std::exp(mark - faded)));
}

double lateness_of(Millis duration, std::int64_t output_tokens) {
  constexpr Millis kUsualStart = 10 * kSecond;
  constexpr Millis kUsualPerToken = 40;
  constexpr double kAsBadAsAFailure = 3 * kMinute;
  const Millis beyond = duration - kUsualStart - (kUsualPerToken * output_tokens);
  return std::clamp(static_cast<double>(beyond) / kAsBadAsAFailure, 0.0, 1.0);
}

std::array<std::string_view, 3> vendors_of(const Model& model) {
  std::string_view maker = model.vendor();
  if (model.provider == "openrouter") {
    maker = std::string_view(model.upstream_id).substr(0, model.upstream_id.find('/'));
  }
  return {model.provider, maker == "gemini" ? "google" : maker, model.family};
}

bool Preferences::excludes(const Model& model) const {
  if (excluded_vendors.empty()) {
    return false;
  }
  const auto vendors = vendors_of(model);
  return std::ranges::find_first_of(vendors, excluded_vendors) != vendors.end();
}

}  // namespace sandgate::router
