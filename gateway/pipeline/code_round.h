// Answers the run_code calls of one turn of the model.
#pragma once

#include "gateway/pipeline/context.h"
#include "gateway/pipeline/narrator.h"

namespace sandgate::pipeline {

struct CodeRound {
  const Context& context;
  const Caller& caller;
  const RunOptions& options;
  const chat::Request& request;
  const router::Model& model;
  const std::string& session;
  Narrator& narrator;
  Outcome& outcome;  // Gains the executions, their files and their cost.
};

struct CodeResults {
  chat::Message message;  // One result for each run_code call, whatever happened.
  bool all_failed = true;
  Status status;  // An error that ends the run.
};

// With a `refusal`, nothing is run and the model is told why. Arguments that are no JSON are
// replaced in `turn`, since providers refuse a history that has them.
CodeResults answer_code_calls(const CodeRound& round, chat::Message& turn,
                              std::string_view refusal);

}  // namespace sandgate::pipeline
