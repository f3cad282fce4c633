// The reasoning efforts among which `auto` chooses. Public results are for high efforts only, so
// these rules are assumptions.
#pragma once

#include <cstdint>
#include <string_view>

#include "router/model.h"
#include "router/task.h"

namespace sandgate::router {

enum class Effort : std::uint8_t { kMinimal, kLow, kMedium, kHigh, kExtraHigh, kMax };

// A model's default, and any name that is not known, count as kHigh.
Effort effort_named(std::string_view name);

// More thinking than this would only make the person wait. It is never kMax, which takes minutes.
Effort most_useful_effort(Task task, double difficulty, int further_steps = 0);

// More would leave no room for the answer under this cap on the output. 0 is no cap.
Effort most_effort_within(std::int64_t output_tokens);

// False where naming an effort would also turn thinking on, or change the way to the provider.
bool takes_effort(const Model& model);

// The highest that the model offers up to `most`, or else its lowest. Empty if it takes none.
std::string_view effort_up_to(const Model& model, Effort most);

}  // namespace sandgate::router
