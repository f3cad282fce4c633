#include "gateway/execution/sandbox_rate.h"

#include "common/config.h"

namespace sandgate::execution {

SandboxRate::SandboxRate(const credits::Tariff& tariff, NanoCredits usual_price,
                         std::int64_t usual_bytes, std::int64_t memory_bytes)
    : tariff_(&tariff) {
  const std::int64_t usual = usual_bytes / kKiB;
  const std::int64_t size = memory_bytes / kKiB;
  // In two parts, so that no product overflows.
  price_ = usual_price / usual * size + (usual_price % usual * size + usual - 1) / usual;
}

Millis SandboxRate::time_covered_by(NanoCredits amount, Millis most) const {
  if (cost_of(most).amount <= amount) {
    return most;
  }
  Millis covered = 1;
  while (most - covered > 1) {
    const Millis middle = covered + (most - covered) / 2;
    if (cost_of(middle).amount <= amount) {
      covered = middle;
    } else {
      most = middle;
    }
  }
  return covered;
}

}  // namespace sandgate::execution
