// An answer while it is being written: a log of numbered events that any number of connections can
// replay and follow, and the sum of those events, which is what gets stored.
//
// The sum is {parts, route, attempts, sources, cost, cost_is_estimate, limit_reached, error}.
// `attempts` is [{model, stands_in}] of the models that were asked; `sources` is [{url, title}].
// A part is one of:
// - {type: "text" | "reasoning" | "briefing", text}
// - {type: "execution", id, language, code, packages, output, result, kept, charts}. `kept` is
//   [{id, path}] of the copies of its files, and `charts` is those that are shown as pictures.
// - {type: "search", queries}
// - {type: "tool", id, server, name, arguments, status, output}
// - {type: "summary", through, text, cost}, of the turns up to the one with that id. It has no text
//   while it is being written.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/json.h"

namespace sandgate::web {

struct AnswerEvent {
  std::string name;
  Json data;
};

// Thread-safe.
class LiveAnswer {
 public:
  static constexpr std::string_view kLastEvent = "done";

  LiveAnswer();
  ~LiveAnswer();

  void set_route(const Json& route);
  // Sets members of the sum.
  void note(const Json& members);
  // For the parts other than texts and executions. A change is to the part that came last.
  void add_part(Json part);
  void change_part(const Json& members);
  // Extends the last part if that is of the same type.
  void add_text(std::string_view type, std::string_view text);
  void begin_execution(const Json& call);
  // These two apply to the execution that began last.
  void add_output(std::string_view text);
  void end_execution(const Json& result, const Json& kept, const Json& charts);
  void finish(Json turn);
  // No more events will come, not even the last. It allocates nothing.
  void abandon();
  [[nodiscard]] bool is_abandoned() const;

  [[nodiscard]] Json sum() const;
  // The events after the first `seen`. Empty if none came within `patience`.
  [[nodiscard]] std::vector<AnswerEvent> wait_for_events(std::size_t seen, Millis patience) const;
  [[nodiscard]] std::size_t event_count() const;
  void wait_until_finished(Millis patience) const;

  enum class StopCause : std::uint8_t { kNone, kUser, kShutdown };
  void stop(StopCause cause);
  [[nodiscard]] StopCause stop_cause() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sandgate::web
