#include "common/request_notes.h"

#include <utility>

namespace sandgate {
namespace {

thread_local RequestNotes* current_notes = nullptr;

}  // namespace

RequestNotes* RequestNotes::current() { return current_notes; }

void RequestNotes::add(Attempt attempt) {
  model = attempt.model;
  if (attempts.size() < kMostSteps) {
    attempts.push_back(std::move(attempt));
  }
}

void RequestNotes::add(Execution execution) {
  if (executions.size() < kMostSteps) {
    executions.push_back(std::move(execution));
  }
}

void RequestNotes::add_charge(const std::string& charged_model, const TokenUsage& used,
                              NanoCredits paid) {
  usage += used;
  cost += paid;
  if (!attempts.empty() && attempts.back().model == charged_model && !attempts.back().usage) {
    attempts.back().usage = used;
  }
}

RequestScope::RequestScope(RequestNotes* notes) : outer_(std::exchange(current_notes, notes)) {}

RequestScope::~RequestScope() { current_notes = outer_; }

}  // namespace sandgate
