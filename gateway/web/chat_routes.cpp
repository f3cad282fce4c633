#include "gateway/web/chat_routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/crypto.h"
#include "common/json_fields.h"
#include "common/text.h"
#include "executor/workspace/workspaces.h"
#include "gateway/pipeline/demo.h"
#include "gateway/web/search.h"
#include "gateway/web/sign_in.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kMaxTitleBytes = 300;
constexpr std::size_t kAutomaticTitleBytes = 80;
constexpr std::size_t kMaxAttachments = 20;
constexpr std::int64_t kDefaultPageSize = 50;
constexpr std::int64_t kMaxPageSize = 200;
constexpr Millis kKeepAliveInterval = 10 * kSecond;
constexpr Millis kPollInterval = kSecond;

Result<std::int64_t> query_number(const http::Exchange& exchange, std::string_view name,
                                  std::int64_t fallback, std::int64_t min, std::int64_t max) {
  const std::string text = exchange.query(name);
  const auto number = text.empty() ? fallback : parse_int(text);
  if (!number || *number < min || *number > max) {
    return invalid_field(name, fmt::format("must be a number from {} to {}", min, max));
  }
  return *number;
}

Result<ConversationChange> read_change(http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"title", "workspace", "keep_data_in_sandbox"}));
  ConversationChange change;
  TRY(change.keep_data_in_sandbox, fields.flag("keep_data_in_sandbox"));
  TRY(const std::string title, fields.text("title"));
  if (title.size() > kMaxTitleBytes) {
    return invalid_field("title", fmt::format("is longer than {} bytes", kMaxTitleBytes));
  }
  if (!body["title"].is_null()) {
    change.title = std::string(trim(title));
  }
  TRY(const std::string workspace, fields.text("workspace"));
  if (!workspace.empty()) {
    TRY_OK(executor::check_workspace_name(workspace));
  }
  if (!body["workspace"].is_null()) {
    change.named_workspace = workspace;
  }
  return change;
}

// The first line of prose, cut between words. Asking a model for a title would cost the user.
std::string automatic_title(const Prompt& prompt) {
  for (const std::string_view raw_line : split(prompt.text, '\n')) {
    const std::string_view line = trim(raw_line);
    if (line.empty() || line.starts_with("```")) {
      continue;
    }
    const std::string_view head = utf8_head(line, kAutomaticTitleBytes);
    return head == line ? std::string(line) : std::string(head.substr(0, head.rfind(' '))) + "…";
  }
  return prompt.attachments.empty()
             ? ""
             : std::string(utf8_head(prompt.attachments.front().path, kAutomaticTitleBytes));
}

Result<std::vector<execution::FileInfo>> find_files(
    const std::vector<std::string>& paths, const std::vector<execution::FileInfo>& present) {
  std::vector<execution::FileInfo> files;
  for (const std::string& path : paths) {
    const auto found =
        std::find_if(present.begin(), present.end(),
                     [&](const execution::FileInfo& file) { return file.path == path; });
    if (found == present.end()) {
      return fail(
          Code::kNotFound,
          "An attached file is no longer in this conversation's workspace. Attach it again.",
          "attachment_not_found");
    }
    files.push_back(*found);
  }
  return files;
}

void relay_events(http::Exchange& exchange, const LiveAnswer& answer, std::size_t seen) {
  Millis next_keep_alive = steady_ms() + kKeepAliveInterval;
  while (!exchange.client_left() && !answer.is_abandoned()) {
    if (steady_ms() >= next_keep_alive) {
      next_keep_alive = steady_ms() + kKeepAliveInterval;
      if (!exchange.write_keep_alive()) {
        return;
      }
    }
    const std::vector<AnswerEvent> events = answer.wait_for_events(seen, kPollInterval);
    for (const AnswerEvent& event : events) {
      if (!exchange.write_event(event.name, event.data, std::to_string(++seen)) ||
          event.name == LiveAnswer::kLastEvent) {
        return;
      }
    }
  }
}

}  // namespace

void ChatRoutes::add_routes(http::Routes& routes) {
  const auto add = [&](const char* method, const std::string& rest, const char* summary,
                       Status (ChatRoutes::*handle)(http::Exchange&)) {
    routes.add({method, "/web/conversations" + rest, http::Access::kUser, summary,
                [this, handle](http::Exchange& exchange) -> Status {
                  TRY_OK(require_sign_in(exchange));
                  exchange.set_header("Cache-Control", "no-store");
                  return (this->*handle)(exchange);
                }});
  };
  add("GET", "", "List or search conversations", &ChatRoutes::list);
  add("POST", "", "Start a conversation", &ChatRoutes::create);
  add("GET", "/{id}", "A conversation with all its turns", &ChatRoutes::show);
  add("PATCH", "/{id}", "Change a conversation's title, workspace or privacy", &ChatRoutes::change);
  add("DELETE", "/{id}", "Delete a conversation and its own workspace", &ChatRoutes::remove);
  add("POST", "/{id}/turns", "Send a message, whose answer then runs", &ChatRoutes::add_turn);
  add("GET", "/{id}/turns/{turn}/events", "Replay and follow an answer", &ChatRoutes::follow_turn);
  add("POST", "/{id}/stop", "Stop the running answer", &ChatRoutes::stop);
}

Result<Conversation> ChatRoutes::addressed(const http::Exchange& exchange) {
  return store_->get(exchange.caller().user_id, exchange.parameter("id"));
}

Status ChatRoutes::list(http::Exchange& exchange) {
  TRY(const auto limit, query_number(exchange, "limit", kDefaultPageSize, 1, kMaxPageSize));
  TRY(const Json page, search_conversations(*store_, {.user_id = exchange.caller().user_id,
                                                      .account_id = exchange.caller().account_id,
                                                      .words = exchange.query("search"),
                                                      .after = exchange.query("after"),
                                                      .limit = static_cast<int>(limit)}));
  exchange.send_json(page);
  return {};
}

Status ChatRoutes::create(http::Exchange& exchange) {
  TRY(const ConversationChange settings, read_change(exchange));
  Conversation conversation{.user_id = exchange.caller().user_id};
  settings.apply_to(conversation);
  TRY_OK(store_->create(conversation));
  exchange.send_json(to_json(conversation));
  return {};
}

Status ChatRoutes::show(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  TRY(const std::vector<Turn> turns, store_->turns(conversation, exchange.caller().account_id));
  Json reply = to_json(conversation);
  Json& items = reply.set("turns", Json::array());
  for (const Turn& turn : turns) {
    items.push(to_json(turn));
  }
  exchange.send_json(reply);
  return {};
}

Status ChatRoutes::change(http::Exchange& exchange) {
  TRY(const ConversationChange change, read_change(exchange));
  TRY(const Conversation conversation, addressed(exchange));
  TRY(const Conversation changed, store_->change(conversation, change));
  exchange.send_json(to_json(changed));
  return {};
}

Status ChatRoutes::remove(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  runs_->stop_conversation(conversation.id);
  TRY_OK(code_->close_session(conversation.user_id, conversation.id));
  // The files go first: if that fails, the conversation is still there to be deleted again.
  Status removed =
      workspaces_->remove({.user_id = conversation.user_id, .name = conversation.own_workspace()});
  if (!removed && removed.error().code != Code::kNotFound) {
    return removed;
  }
  TRY_OK(store_->remove(conversation));
  exchange.send_json(Json::object({{"id", conversation.id}, {"deleted", true}}));
  return {};
}

Result<Prompt> ChatRoutes::read_prompt(const Caller& caller, const Json& body,
                                       const Conversation& conversation) {
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"parent_id", "text", "model", "attachments", "run_code",
                            "keep_data_in_sandbox", "approved_lines"}));
  Prompt prompt{.workspace = conversation.workspace()};
  TRY(prompt.text, fields.text("text"));
  TRY(prompt.model, fields.text("model", "auto"));
  TRY(const auto run_code, fields.flag("run_code"));
  if (prompt.model == pipeline::kDemoModel && !run_code.value_or(true)) {
    return fail(Code::kInvalid, "The demo does nothing but run code. Switch code on to use it.",
                "demo_needs_code");
  }
  prompt.run_code = run_code.value_or(true) && code_->available();
  TRY(const auto keep_data, fields.flag("keep_data_in_sandbox"));
  // A message can switch privacy on. It cannot switch it off, for its page may be out of date.
  prompt.keep_data_in_sandbox = conversation.keep_data_in_sandbox || keep_data.value_or(false);
  TRY(prompt.approved_lines, fields.texts("approved_lines"));

  TRY(const std::vector<std::string> paths, fields.texts("attachments"));
  if (paths.size() > kMaxAttachments) {
    return invalid_field("attachments", fmt::format("can name at most {} files", kMaxAttachments));
  }
  if (!paths.empty()) {
    TRY(const auto surroundings, code_->surroundings(caller, prompt.workspace));
    TRY(prompt.attachments, find_files(paths, surroundings.files));
  } else if (trim(prompt.text).empty() && prompt.approved_lines.empty()) {
    return invalid_field("text", "is empty, and no file is attached");
  }
  return prompt;
}

Status ChatRoutes::add_turn(http::Exchange& exchange) {
  TRY(const Json body, exchange.read_json());
  TRY(Conversation conversation, addressed(exchange));
  TRY(Prompt prompt, read_prompt(exchange.caller(), body, conversation));
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(std::string parent_id, fields.text("parent_id"));
  TRY(std::vector<Turn> history, store_->history(conversation, parent_id));
  if (conversation.title.empty()) {
    conversation.title = automatic_title(prompt);
    TRY_OK(store_->change(conversation, {.title = conversation.title}));
  }
  conversation.keep_data_in_sandbox = prompt.keep_data_in_sandbox;
  Json stored_prompt = to_json(prompt);
  KeepingAllowance allowance;
  stored_prompt.set("kept",
                    kept_->keep(exchange.caller(), conversation, prompt.attachments, allowance));
  const Turn turn{.id = new_id("turn"),
                  .parent_id = std::move(parent_id),
                  .status = TurnStatus::kRunning,
                  .created_at = system_clock().now(),
                  .prompt = std::move(stored_prompt),
                  .answer = Json::object({{"parts", Json::array()}})};
  TRY_OK(runs_->start({.caller = exchange.caller(),
                       .conversation = conversation,
                       .turn = turn,
                       .prompt = std::move(prompt),
                       .history = std::move(history),
                       .request_id = exchange.request_id(),
                       .max_cost = max_answer_cost_}));
  conversation.updated_at = turn.created_at;
  exchange.send_json(
      Json::object({{"conversation", to_json(conversation)}, {"turn", to_json(turn)}}));
  return {};
}

Status ChatRoutes::follow_turn(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  // In this order, a run that is not found here has already stored its end.
  const std::shared_ptr<LiveAnswer> live = runs_->find(exchange.parameter("turn"));
  TRY(Turn turn, store_->turn(conversation, exchange.parameter("turn")));
  TRY(const auto after, query_number(exchange, "after", 0, 0, INT32_MAX));
  const auto seen = static_cast<std::size_t>(after);
  if (live && seen > live->event_count()) {
    return invalid_field("after", "is beyond the last event");
  }
  exchange.begin_events();
  if (live && turn.status == TurnStatus::kRunning) {
    relay_events(exchange, *live, seen);
    return {};
  }
  // It has ended, or it runs on another server, or its server died.
  while (turn.status == TurnStatus::kRunning) {
    if (exchange.client_left() || !exchange.write_event("snapshot", to_json(turn))) {
      return {};
    }
    sleep_ms(kPollInterval);
    TRY(turn, store_->turn(conversation, turn.id));
  }
  exchange.write_event(LiveAnswer::kLastEvent, to_json(turn));
  return {};
}

Status ChatRoutes::stop(http::Exchange& exchange) {
  TRY(const Conversation conversation, addressed(exchange));
  // The request is stored first: once the run has ended, a new turn could begin and take it for its
  // own. A run on this server stops even if the store fails.
  const Status requested = store_->request_stop(conversation);
  runs_->stop_conversation(conversation.id);
  TRY_OK(requested);
  exchange.send_json(Json::object({{"id", conversation.id}, {"stopped", true}}));
  return {};
}

}  // namespace sandgate::web
