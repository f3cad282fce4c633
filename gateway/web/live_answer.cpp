#include "gateway/web/live_answer.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "common/config.h"
#include "common/text.h"

namespace sandgate::web {
namespace {

// Per execution. Its result then brings the head and the tail of the whole output.
constexpr std::size_t kMaxLiveOutputBytes = 64 * kKiB;
constexpr std::size_t kMaxEventsPerRead = 1024;
constexpr std::string_view kExecution = "execution";

struct Part {
  std::string type;
  std::string text;  // For an execution, its output so far.
  Json members;      // Null for a text.
};

Json to_json(const Part& part) {
  Json json = part.members.is_null() ? Json::object({{"text", part.text}}) : part.members;
  json.set("type", part.type);
  if (part.type == kExecution) {
    json.set("output", part.text);
  }
  return json;
}

void overlay(const Json& members, Json& object) {
  for (const JsonMember& member : members.members()) {
    object.set(member.key, member.value);
  }
}

}  // namespace

struct LiveAnswer::State {
  void publish(std::string_view name, Json data) {
    events.push_back({std::string(name), std::move(data)});
    changed.notify_all();
  }

  Part* open_execution() {
    return !parts.empty() && parts.back().type == kExecution ? &parts.back() : nullptr;
  }

  [[nodiscard]] bool is_finished() const {
    return !events.empty() && events.back().name == kLastEvent;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<AnswerEvent> events;
  std::vector<Part> parts;
  Json notes = Json::object({{"route", Json()}});
  std::atomic<bool> is_abandoned = false;
  std::atomic<StopCause> stop_cause = StopCause::kNone;
};

LiveAnswer::LiveAnswer() : state_(std::make_unique<State>()) {}
LiveAnswer::~LiveAnswer() = default;

void LiveAnswer::set_route(const Json& route) {
  const std::lock_guard lock(state_->mutex);
  state_->notes.set("route", route);
  state_->publish("route", route);
}

void LiveAnswer::note(const Json& members) {
  const std::lock_guard lock(state_->mutex);
  overlay(members, state_->notes);
  state_->publish("note", members);
}

void LiveAnswer::add_part(Json part) {
  const std::lock_guard lock(state_->mutex);
  state_->parts.push_back({.type = part["type"].as_string(), .members = part});
  state_->publish("part", std::move(part));
}

void LiveAnswer::change_part(const Json& members) {
  const std::lock_guard lock(state_->mutex);
  overlay(members, state_->parts.back().members);
  state_->publish("change", members);
}

void LiveAnswer::add_text(std::string_view type, std::string_view text) {
  if (text.empty()) {
    return;
  }
  const std::lock_guard lock(state_->mutex);
  if (state_->parts.empty() || state_->parts.back().type != type) {
    state_->parts.push_back({.type = std::string(type)});
  }
  state_->parts.back().text += text;
  state_->publish(type, Json::object({{"text", text}}));
}

void LiveAnswer::begin_execution(const Json& call) {
  const std::lock_guard lock(state_->mutex);
  state_->parts.push_back({.type = std::string(kExecution), .members = call});
  state_->publish(kExecution, call);
}

void LiveAnswer::add_output(std::string_view text) {
  const std::lock_guard lock(state_->mutex);
  Part* part = state_->open_execution();
  if (part == nullptr) {
    return;
  }
  const std::string_view kept = utf8_head(text, kMaxLiveOutputBytes - part->text.size());
  if (!kept.empty()) {
    part->text += kept;
    state_->publish("output", Json::object({{"text", kept}}));
  }
}

void LiveAnswer::end_execution(const Json& result, const Json& kept, const Json& charts) {
  const std::lock_guard lock(state_->mutex);
  Part* part = state_->open_execution();
  if (part == nullptr) {
    return;
  }
  part->text.clear();
  part->members.set("result", result);
  part->members.set("kept", kept);
  part->members.set("charts", charts);
  state_->publish("result", Json::object({{"result", result}, {"kept", kept}, {"charts", charts}}));
}

void LiveAnswer::finish(Json turn) {
  const std::lock_guard lock(state_->mutex);
  state_->publish(kLastEvent, std::move(turn));
}

void LiveAnswer::abandon() { state_->is_abandoned = true; }

bool LiveAnswer::is_abandoned() const { return state_->is_abandoned; }

Json LiveAnswer::sum() const {
  const std::lock_guard lock(state_->mutex);
  Json parts = Json::array();
  for (const Part& part : state_->parts) {
    parts.push(to_json(part));
  }
  Json sum = state_->notes;
  sum.set("parts", std::move(parts));
  return sum;
}

std::vector<AnswerEvent> LiveAnswer::wait_for_events(std::size_t seen, Millis patience) const {
  std::unique_lock lock(state_->mutex);
  const std::vector<AnswerEvent>& events = state_->events;
  state_->changed.wait_for(lock, std::chrono::milliseconds(patience),
                           [&] { return events.size() > seen; });
  std::vector<AnswerEvent> unseen;
  for (std::size_t i = seen; i < std::min(events.size(), seen + kMaxEventsPerRead); ++i) {
    unseen.push_back(events[i]);
  }
  return unseen;
}

std::size_t LiveAnswer::event_count() const {
  const std::lock_guard lock(state_->mutex);
  return state_->events.size();
}

void LiveAnswer::wait_until_finished(Millis patience) const {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, std::chrono::milliseconds(patience),
                           [&] { return state_->is_finished(); });
}

void LiveAnswer::stop(StopCause cause) {
  StopCause none = StopCause::kNone;
  state_->stop_cause.compare_exchange_strong(none, cause);
}

LiveAnswer::StopCause LiveAnswer::stop_cause() const { return state_->stop_cause; }

}  // namespace sandgate::web
