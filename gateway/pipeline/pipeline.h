// The one way of a request: route, hold credit, call the provider, settle, run code, repeat.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/caller.h"
#include "common/keyring.h"
#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"

namespace sandgate::pipeline {

struct RelayOrder;
struct RelayOutcome;
class RelayedWork;
class NativeClient;

struct RunOptions {
  std::string request_id;
  // An id of the reply that its client sends back with the answer, where the dialect has one.
  std::string answer_id;
  // Set by a caller that stores Outcome::transcript and sends it back itself. Otherwise the
  // pipeline stores what the client cannot carry, and splices it in when the client continues.
  bool caller_keeps_transcript = false;
  // Names the sandbox that keeps its variables. If empty, the conversation has one of its own.
  std::string session;
  // What the person typed in each turn, where the caller adds text of its own to their messages.
  std::optional<std::vector<std::string>> typed_turns;
  bool is_reported_to_router = true;  // False for a step that a rating would not be about.
  // Replaces what the model is told of an execution, and withholds its charts.
  std::function<std::string(const ExecutionFinished&)> report_execution;
  // Asked before that many bytes of the files that a request names are loaded. May be empty.
  std::function<Status(std::int64_t)> hold_memory;
  // If set, the run gets only the outline of a request, which this client has in its own dialect.
  NativeClient* native = nullptr;
  Watcher* watcher = nullptr;
};

struct EmbeddingReply {
  std::string model;
  std::vector<std::vector<float>> vectors;
  TokenUsage usage;
  NanoCredits cost = 0;
};

struct RoutePreview {
  RouteInfo route;
  NanoCredits max_cost = 0;           // The hold that the first round would take.
  std::int64_t max_input_tokens = 0;  // Of the model.
};

// Thread-safe. Each call blocks until its work is done and charged.
class Pipeline {
 public:
  virtual ~Pipeline() = default;

  // It uses `request` up. A copy would lie on the stack of each open stream.
  virtual Outcome run(const Caller& caller, chat::Request& request, const RunOptions& options,
                      Listener& listener) = 0;
  virtual Result<EmbeddingReply> embed(const Caller& caller, const chat::EmbeddingRequest& request,
                                       const RunOptions& options) = 0;
  virtual RelayOutcome relay(const Caller& caller, const RelayOrder& order, RelayedWork& work) = 0;
  // These two are free and call no provider.
  virtual Result<RoutePreview> preview(const Caller& caller, chat::Request request,
                                       const RunOptions& options) = 0;
  virtual std::int64_t estimate_input_tokens(const chat::Request& request) = 0;
  // See load_named_files().
  virtual Status load_files(const Caller& caller, const RunOptions& options,
                            chat::Request& request) = 0;

  // Erases the turns that are kept for a user's conversations.
  virtual Status erase_user(const std::string& user_id) = 0;
};

struct Dependencies;
struct Settings;
std::unique_ptr<Pipeline> make_pipeline(const Settings& settings, const Dependencies& dependencies,
                                        Keyring& keyring);

}  // namespace sandgate::pipeline
