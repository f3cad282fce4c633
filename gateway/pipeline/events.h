// What a run tells its listener while it goes on, and what it returns at the end.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gateway/chat/delta.h"
#include "gateway/chat/request.h"
#include "gateway/execution/code_runner.h"

namespace sandgate::pipeline {

// Which model answers, and why.
struct RouteInfo {
  std::string model;
  std::string task;  // Empty when the client named the model.
  double difficulty = 0;
  std::string reason;
  std::vector<std::string> fallbacks;
  std::string effort;  // The reasoning effort that the router chose, if it chose one.
};

// The first event but for keep-alives. It is sent only when a model has begun to answer: until
// then, another model can take over.
struct Started {
  RouteInfo route;
  std::vector<std::string> dropped_parameters;
  std::optional<std::int64_t> lowered_output_cap;  // Set when credit did not cover the cap.
  std::string workspace;                           // Empty when the model cannot run code.
  std::optional<Millis> container_lifetime;        // Without use, if that workspace expires.
};

struct ExecutionStarted {
  std::string id;
  std::string language;
  std::string code;
  std::vector<std::string> packages;
  std::optional<Millis> timeout;
  std::optional<std::int64_t> memory_bytes;
};

struct ExecutionOutput {
  std::string id;
  execution::OutputStream stream = execution::OutputStream::kStdout;
  std::string text;
};

// An execution that could not start has the status kError and its cause on stderr.
struct ExecutionFinished {
  ExecutionStarted call;
  execution::ExecutionResult result;
  std::optional<Code> failure;  // Why it could not start, or its output files could not be kept.
  std::vector<std::string> file_ids;  // Its output files in /v1/files, for Anthropic's tools.
};

// Sent when nothing else was for a while, also before Started.
struct KeepAlive {};

// A chat::Delta here never shows a run_code call, and tool indexes count the client's calls alone.
// Finish comes once per choice, at the end of the run, when every charge is on disk.
struct Event {
  std::variant<Started, chat::Delta, ExecutionStarted, ExecutionOutput, ExecutionFinished,
               KeepAlive>
      content;
  std::int64_t number = 0;  // From 1, without gaps. A KeepAlive has 0.

  template <typename Content>
  [[nodiscard]] const Content* as() const {
    return std::get_if<Content>(&content);
  }
};

// Called on the thread of the run.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void on_event(const Event& event) = 0;
  // Asked several times a second. True cancels the run; what it used is charged.
  virtual bool should_stop() = 0;
};

struct RemoteCall {
  chat::RemoteTool tool;
  Json arguments;
  std::string output;
  bool is_error = false;
};

// For a caller with a person in front of it. Called on the thread of the run.
class Watcher {
 public:
  // Before each call of a model, of which the listener hears nothing until it answers.
  virtual void on_attempt(const RouteInfo& route) = 0;
  // It may wait for the person.
  virtual bool allows(const RemoteCall& call) = 0;
  virtual void on_remote_result(const RemoteCall& call) = 0;

 protected:
  ~Watcher() = default;
};

enum class LoopLimit : std::uint8_t { kNone, kRounds, kCost };

// "rounds" or "cost", and empty for kNone.
std::string_view name_of(LoopLimit limit);

// It is filled in as the run goes, so it also tells what a failed or cancelled run did and cost.
struct Outcome {
  Status status;
  RouteInfo route;                    // The model that answered last.
  std::vector<chat::Choice> choices;  // The sum of the deltas that the listener got.
  // The turns to add to the history, with the run_code rounds and the providers' state. Each
  // run_code call in it has its result.
  std::vector<chat::Message> transcript;
  std::vector<ExecutionFinished> executions;
  std::vector<RemoteCall> remote_calls;
  std::vector<execution::FileInfo> files;
  TokenUsage usage;             // Of all rounds.
  NanoCredits cost = 0;         // Of all rounds and executions.
  NanoCredits search_cost = 0;  // The part of it that is the providers' fee for searches.
  bool cost_is_estimate = false;
  LoopLimit limit_reached = LoopLimit::kNone;  // If one ended the loop, the finish is kLength.
  bool output_cap_was_lowered = false;  // In the last round, to what credit and max_cost cover.
  std::string workspace;                // Empty when the model could not run code.
  std::optional<Millis> container_lifetime;  // As in Started.
  std::string sealed_turn;  // With `store: false`: what the client must send back, if anything.
};

Json to_json(const RouteInfo& route);
Json to_json(const ExecutionFinished& execution);
// The `sandgate` member of a reply: {route, executions, files}.
Json extension_json(const Outcome& outcome);

}  // namespace sandgate::pipeline
