// Picks the model behind `auto`. Constraints strike models out, a classifier reads the prompt, and
// the evidence or the routing table orders what is left. No network, and no memory between
// requests.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"
#include "router/evidence/experience.h"
#include "router/model.h"
#include "router/task.h"

namespace sandgate::router {

class Catalogue;
struct RoutingTable;
enum class Tier : std::uint8_t;

// The reasons of an Error for a request that no model can take.
constexpr const char* kUnsupportedCapability = "unsupported_capability";
constexpr const char* kContextLengthExceeded = "context_length_exceeded";

enum class Mode : std::uint8_t { kAuto, kCheap, kBest };
constexpr std::array<std::string_view, 3> kModeNames = {"auto", "auto-cheap", "auto-best"};

// "auto", "auto-cheap" or "auto-best"; nothing for any other name.
std::optional<Mode> parse_mode(std::string_view model_name);

// What a model must be able to do to take the request at all.
struct Needs {
  bool vision = false;
  bool pdf = false;
  bool tools = false;
  bool structured_output = false;
  std::int64_t input_tokens = 0;   // An estimate, of the whole prompt.
  std::int64_t output_tokens = 0;  // The client's cap, or 0 if it gave none.
};

// The views and callbacks have to last only for the call.
struct Query {
  Mode mode = Mode::kAuto;
  std::string_view system;
  std::vector<std::string_view> user_turns;  // The oldest first, without tool results.
  Needs needs;
  bool agent_loop = false;  // Implies needs.tools.
  bool workspace_has_files = false;
  bool is_coding_agent = false;  // The client has tools that edit files or run commands.
  bool may_set_effort = true;    // The client left the model's reasoning open.

  const Experience* experience = nullptr;  // The account's.
  const Trials* trials = nullptr;
  UnixMillis now = 0;
  // Random, from 0 to 1, for the first request of a conversation. Only such a one may explore.
  std::optional<double> lot;

  std::string_view previous_model;  // The id of the model that answered last; may be empty.
  std::string_view previous_effort;
  bool in_tool_loop = false;     // The request ends in results of that model's tool calls.
  std::int64_t warm_tokens = 0;  // The part of the prompt that is probably in its cache.

  // An empty callback allows everything. They are asked only about the few models in question.
  std::function<bool(const std::string& provider)> provider_configured;
  std::function<bool(const Model&)> model_healthy;
  std::function<bool(const Model&)> model_allowed;
  std::function<bool(const Model&)> affordable;
  // Fails for a model that would refuse the request's forced tool, prefill or `n`.
  std::function<Status(const Model&)> check_options;
};

// How one model of a decision is to be asked, and its answer counted.
struct Terms {
  std::string model;       // Its id.
  std::string counted_as;  // The same for all providers of one model.
  std::string effort;      // Empty for the model's default.
  double expected_failure = 0;
};

struct Decision {
  Task task = Task::kSimple;
  double confidence = 0;  // In the task, from 0 to 1.
  double difficulty = 0;  // From 0 to 1.
  ModelPtr model;
  std::vector<ModelPtr> fallbacks;  // They meet the same constraints; the best first.
  std::string reason;               // One line of ASCII for people. It never quotes the prompt.
  std::vector<Terms> terms;         // Of the model, and then of each fallback.
};

// One model that `auto` could choose, as the operator is shown it.
struct Prospect {
  std::string model;
  std::string effort;
  std::string evidence;
  double quality = 0;
  double outside_quality = 0;  // Without the account's own results.
  double cost = 0;
  double judged = 0;
  double answers = 0;
};

// Safe to share between threads. Follows the catalogue when that is reloaded.
class Router {
 public:
  // The catalogue must outlive the router.
  Router(const Catalogue& catalogue, RoutingTable table);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  ~Router();

  // If no model fits, the error names the constraint that struck out the last ones. Its reason is
  // no_provider or providers_unhealthy (kUnavailable), model_not_allowed (kForbidden),
  // unsupported_capability, unsupported_feature or context_length_exceeded (kInvalid), or, when
  // only money is in the way, insufficient_credit (kNoCredit).
  [[nodiscard]] Result<Decision> choose(const Query& query) const;

  // For code that keeps failing: a stronger model that meets the query's constraints. Nothing if
  // `model` is already the strongest.
  [[nodiscard]] std::optional<Decision> stronger_than(const Model& model, const Query& query) const;

  // The strongest model, against which savings are estimated. It need not be configured. Null if
  // the catalogue does not have it.
  [[nodiscard]] ModelPtr baseline_model() const;

  // The model that would serve this task and tier under the query's constraints; null if none.
  [[nodiscard]] ModelPtr model_for(Task task, Tier tier, const Query& query) const;

  // The models that meet the query's constraints, by the evidence. The one to choose comes first.
  [[nodiscard]] std::vector<Prospect> prospects(Task task, double difficulty,
                                                const Query& query) const;
  // The id under which a model's results are counted.
  [[nodiscard]] std::string counted_as(const std::string& model_id) const;

  [[nodiscard]] RoutingTable table() const;
  // Decisions under way finish with the old table.
  void set_table(RoutingTable table);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandgate::router
