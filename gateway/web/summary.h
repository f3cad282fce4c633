// Sums up a conversation's older turns, so that it can go on near its model's limit.
#pragma once

#include <functional>

#include "gateway/pipeline/pipeline.h"
#include "gateway/web/history.h"

namespace sandgate::web {

struct SummaryOrder {
  const Caller& caller;
  std::string model;  // As the user chose it.
  std::string request_id;
  std::int64_t limit_tokens = 0;  // The most that the model reads.
  NanoCredits max_cost = 0;
  std::function<bool()> should_stop;
};

struct Summary {
  Status status;
  std::string text;
  std::size_t turns = 0;  // That `text` covers. One that failed may still cover the first few.
  NanoCredits cost = 0;   // Also of one that failed.
};

// How many of the oldest turns to sum up, so that the rest take a quarter of the limit at most.
std::size_t turns_to_summarise(pipeline::Pipeline& pipeline, const Recollection& past,
                               std::int64_t limit_tokens);

// Of the earlier summary and the first `count` turns. If they are too long for one call, each call
// adds a piece to the summary so far.
Summary write_summary(pipeline::Pipeline& pipeline, const SummaryOrder& order,
                      const Recollection& past, std::size_t count);

}  // namespace sandgate::web
