#include "gateway/web/turn_routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/id_time.h"
#include "common/json_fields.h"
#include "common/log.h"
#include "common/text.h"
#include "gateway/pipeline/demo.h"
#include "gateway/web/history.h"
#include "gateway/web/query_number.h"
#include "gateway/web/signed_in_route.h"

namespace sandgate::web {
namespace {

constexpr std::size_t kAutomaticTitleBytes = 80;
constexpr std::size_t kMaxAttachments = 20;
constexpr Millis kKeepAliveInterval = 10 * kSecond;
constexpr Millis kPollInterval = kSecond;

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

void TurnRoutes::add_routes(http::Routes& routes) {
  const auto add = [&](const char* method, const std::string& rest, const char* summary,
                       Status (TurnRoutes::*handle)(http::Exchange&, const Conversation&)) {
    routes.add(conversation_route(*store_, method, rest, summary, std::bind_front(handle, this)));
  };
  add("POST", "/turns", "Send a message, whose answer then runs", &TurnRoutes::add_turn);
  add("POST", "/preview", "What the model would be told with a message", &TurnRoutes::preview);
  add("GET", "/turns/{turn}/events", "Replay and follow an answer", &TurnRoutes::follow_turn);
  add("POST", "/turns/{turn}/rating", "Rate an answer", &TurnRoutes::rate);
  add("POST", "/turns/{turn}/decision", "Allow or decline a tool call", &TurnRoutes::decide);
  add("POST", "/stop", "Stop the running answer", &TurnRoutes::stop);
}

Result<Prompt> TurnRoutes::read_prompt(const Caller& caller, const Json& body,
                                       const Conversation& conversation) {
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY_OK(fields.allow_only({"parent_id", "text", "model", "attachments", "run_code",
                            "keep_data_in_sandbox", "approved_lines", "released_output",
                            "web_search", "tool_servers", "again_of"}));
  Prompt prompt{.workspace = conversation.workspace()};
  TRY(prompt.text, fields.text("text"));
  TRY(prompt.model, fields.text("model", "auto"));
  TRY(const auto run_code, fields.flag("run_code"));
  if (prompt.model == pipeline::kDemoModel && !run_code.value_or(true)) {
    return fail(Code::kInvalid, "The demo does nothing but run code. Switch code on to use it.",
                "demo_needs_code");
  }
  prompt.run_code = run_code.value_or(true) && parts_.code.available();
  TRY(const auto keep_data, fields.flag("keep_data_in_sandbox"));
  // A message can switch privacy on. It cannot switch it off, for its page may be out of date.
  prompt.keep_data_in_sandbox = conversation.keep_data_in_sandbox || keep_data.value_or(false);
  TRY(prompt.approved_lines, fields.texts("approved_lines"));
  TRY(prompt.released_output, fields.text("released_output"));
  // A query or a call would carry what the model has been told to yet another party.
  if (!prompt.keep_data_in_sandbox) {
    TRY(const auto searches, fields.flag("web_search"));
    prompt.web_search = searches.value_or(false);
    TRY(prompt.tool_servers, fields.texts("tool_servers"));
  }

  TRY(const std::vector<std::string> paths, fields.texts("attachments"));
  if (paths.size() > kMaxAttachments) {
    return invalid_field("attachments", fmt::format("can name at most {} files", kMaxAttachments));
  }
  if (!paths.empty()) {
    TRY(const auto surroundings, parts_.code.surroundings(caller, prompt.workspace));
    TRY(prompt.attachments, find_files(paths, surroundings.files));
  }
  return prompt;
}

// A server that has been removed since the page was loaded is passed over.
Result<std::vector<chat::ToolServerChoice>> TurnRoutes::tools_for(const Caller& caller,
                                                                  const Prompt& prompt) {
  std::vector<chat::ToolServerChoice> choices;
  if (prompt.tool_servers.empty() || !prompt.run_code) {
    return choices;
  }
  TRY(const auto servers, parts_.tool_servers.of(caller.account_id));
  for (const pipeline::ToolServer& server : servers) {
    if (std::ranges::count(prompt.tool_servers, server.name) > 0) {
      chat::ToolServerChoice& choice = choices.emplace_back(server.name);
      for (const pipeline::McpTool& tool : server.tools) {
        choice.tools.push_back(tool.name);
      }
    }
  }
  return choices;
}

// What the person asked for must not fail because the router could not learn from it.
void TurnRoutes::tell_router(const Caller& caller, const Turn& turn, router::Verdict verdict) {
  const auto counted =
      parts_.learning.judge(caller.account_id, turn.answer["request_id"].as_string(), verdict);
  if (!counted) {
    log::warn("web.rating_not_counted", {{"error", counted.error().message}});
  }
}

Status TurnRoutes::add_turn(http::Exchange& exchange, const Conversation& stored) {
  TRY(const Json body, exchange.read_json());
  Conversation conversation = stored;
  TRY(Prompt prompt, read_prompt(exchange.caller(), body, conversation));
  if (prompt.attachments.empty() && trim(prompt.text).empty() && prompt.approved_lines.empty() &&
      prompt.released_output.empty()) {
    return invalid_field("text", "is empty, and no file is attached");
  }
  TRY(const JsonFields fields, JsonFields::of(body));
  TRY(std::string parent_id, fields.text("parent_id"));
  TRY(const std::string again_of, fields.text("again_of"));
  if (!again_of.empty()) {
    TRY(const Turn earlier, store_->turn(conversation, again_of));
    if (earlier.status == TurnStatus::kDone) {
      tell_router(exchange.caller(), earlier, router::Verdict::kAskedAgain);
    }
  }
  TRY(std::string instructions,
      projects_->instructions_for(conversation.user_id, conversation.project_id));
  TRY(auto tools, tools_for(exchange.caller(), prompt));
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
                       .instructions = std::move(instructions),
                       .tools = std::move(tools),
                       .request_id = exchange.request_id(),
                       .max_cost = max_answer_cost_}));
  conversation.updated_at = turn.created_at;
  exchange.send_json(
      Json::object({{"conversation", to_json(conversation)}, {"turn", to_json(turn)}}));
  return {};
}

Status TurnRoutes::preview(http::Exchange& exchange, const Conversation& conversation) {
  TRY(const Json body, exchange.read_json());
  BriefingRequest request{.caller = exchange.caller(),
                          .request_id = exchange.request_id(),
                          .should_stop = [&] { return exchange.client_left(); }};
  TRY(request.prompt, read_prompt(exchange.caller(), body, conversation));
  TRY(const std::vector<Turn> history,
      store_->history(conversation, body["parent_id"].as_string()));
  request.prompt.attachments = attachments_to_describe(history, request.prompt);
  const Briefing briefing = brief_on_attachments(parts_.code, request);
  TRY(const std::string instructions,
      projects_->instructions_for(conversation.user_id, conversation.project_id));
  exchange.send_json(Json::object({{"briefing", briefing.text},
                                   {"instructions", trim(instructions)},
                                   {"unread", Json::strings(briefing.unread)}}));
  return {};
}

Status TurnRoutes::rate(http::Exchange& exchange, const Conversation& conversation) {
  TRY(const Json body, exchange.read_json());
  const std::string& rating = body["rating"].as_string();
  if (rating != "good" && rating != "bad") {
    return invalid_field("rating", "must be good or bad");
  }
  TRY(const Turn turn, store_->turn(conversation, exchange.parameter("turn")));
  TRY_OK(store_->rate(turn, rating));
  tell_router(exchange.caller(), turn,
              rating == "good" ? router::Verdict::kGood : router::Verdict::kBad);
  exchange.send_json(Json::object({{"rating", rating}}));
  return {};
}

Status TurnRoutes::decide(http::Exchange& exchange, const Conversation& conversation) {
  TRY(const Json body, exchange.read_json());
  const std::string& call_id = body["call_id"].as_string();
  if (!time_of_id(call_id) || !body["allow"].is_bool()) {
    return fail(Code::kInvalid, "Give the call's `call_id`, and `allow` as true or false.");
  }
  TRY(const Turn turn, store_->turn(conversation, exchange.parameter("turn")));
  TRY_OK(store_->decide(turn, call_id, body["allow"].as_bool()));
  exchange.send_json(Json::object({{"call_id", call_id}}));
  return {};
}

Status TurnRoutes::follow_turn(http::Exchange& exchange, const Conversation& conversation) {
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

Status TurnRoutes::stop(http::Exchange& exchange, const Conversation& conversation) {
  // The request is stored first: once the run has ended, a new turn could begin and take it for its
  // own. A run on this server stops even if the store fails.
  const Status requested = store_->request_stop(conversation);
  runs_->stop_conversation(conversation.id);
  TRY_OK(requested);
  exchange.send_json(Json::object({{"id", conversation.id}, {"stopped", true}}));
  return {};
}

}  // namespace sandgate::web
