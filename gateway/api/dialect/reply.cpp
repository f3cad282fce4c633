#include "gateway/api/dialect/reply.h"

#include <algorithm>
#include <iterator>

#include "common/text.h"
#include "gateway/api/dialect/fields.h"
#include "gateway/api/dialect/routes.h"
#include "gateway/http/budget.h"

namespace sandgate::api {
namespace {

constexpr std::string_view kDroppedHeader = "X-Sandgate-Dropped";
constexpr std::string_view kModelHeader = "X-Sandgate-Model";

std::string dropped_list(const std::vector<std::string>& dropped) {
  std::string list;
  for (const std::string& name : dropped) {
    list += list.empty() ? "" : ", ";
    list += percent_encode(name, "[]");
  }
  return list;
}

// Opens a stream when a model has begun or the first keep-alive is due, so that a quick failure
// still has its HTTP status. It hands the other events to the reply.
class ReplyListener : public pipeline::Listener {
 public:
  ReplyListener(http::Exchange& exchange, Reply& reply, bool stream,
                std::vector<std::string> dropped)
      : exchange_(exchange), reply_(reply), stream_(stream), dropped_(std::move(dropped)) {}

  void on_event(const pipeline::Event& event) override {
    if (const auto* started = event.as<pipeline::Started>()) {
      start(*started);
    } else if (event.as<pipeline::KeepAlive>() == nullptr) {
      pass_on(event);
    } else if (stream_) {
      open_stream();
      exchange_.write_keep_alive();
    }
  }

  bool should_stop() override { return exchange_.client_left(); }

 private:
  void pass_on(const pipeline::Event& event) {
    const auto* delta = event.as<chat::Delta>();
    if (const auto* lost = delta == nullptr ? nullptr : delta->as<chat::DroppedDelta>()) {
      reply_.add_dropped(lost->what);
    } else {
      reply_.add(event);
    }
  }

  void start(const pipeline::Started& started) {
    std::ranges::move(reply_.dropped_in_parsing(), std::back_inserter(dropped_));
    for (const std::string& name : started.dropped_parameters) {
      if (std::find(dropped_.begin(), dropped_.end(), name) == dropped_.end()) {
        dropped_.push_back(name);
      }
    }
    set_header(kDroppedHeader, dropped_list(dropped_));
    if (started.lowered_output_cap) {
      set_header("X-Sandgate-Output-Cap", std::to_string(*started.lowered_output_cap));
    }
    if (stream_) {
      set_header(kModelHeader, started.route.model);
      set_header(kWorkspaceHeader, started.workspace);
      open_stream();
    }
    reply_.begin(started);
  }

  void set_header(std::string_view name, const std::string& value) {
    if (value.empty()) {
      return;
    }
    if (exchange_.has_replied()) {
      reply_.add_late_header(name, value);
    } else {
      exchange_.set_header(name, value);
    }
  }

  void open_stream() {
    if (!exchange_.has_replied()) {
      exchange_.begin_events();
    }
  }

  http::Exchange& exchange_;
  Reply& reply_;
  bool stream_;
  std::vector<std::string> dropped_;
};

Json progress(std::string_view type, const std::string& id, Json details) {
  details.set("type", type);
  details.set("id", id);
  return Json::object({{"progress", std::move(details)}});
}

// A small request can ask for many answers, which are all held until the last has ended.
std::int64_t bytes_of_further_choices(const chat::Request& request) {
  constexpr std::int64_t kBytesPerToken = 16;  // Four bytes of text, in four places.
  constexpr std::int64_t kUsualCap = 16'000;
  constexpr std::int64_t kLargestCap = 128'000;
  const std::int64_t cap = std::min(request.max_output_tokens.value_or(kUsualCap), kLargestCap);
  return (request.choices - 1) * cap * kBytesPerToken;
}

void set_closing_headers(http::Exchange& exchange, const pipeline::Outcome& outcome) {
  if (outcome.status) {
    exchange.set_header(kModelHeader, outcome.route.model);
  } else if (outcome.cost > 0 || !outcome.executions.empty()) {
    exchange.set_header("X-Sandgate-Cost", format_credits(outcome.cost));
    // The SDKs repeat a failed request unasked, which would run and charge its rounds again.
    exchange.set_header("X-Should-Retry", "false");
  }
  if (!outcome.workspace.empty()) {
    exchange.set_header(kWorkspaceHeader, outcome.workspace);
  }
}

}  // namespace

void Reply::add_late_header(std::string_view name, const std::string& value) {
  late_headers_.set(name, value);
}

void Reply::add_dropped(std::string_view what) { note_dropped(what, dropped_); }

void Reply::take_notes_of(const Reply& other) {
  late_headers_ = other.late_headers_;
  dropped_ = other.dropped_;
}

Json Reply::extension(const pipeline::Outcome& outcome) const {
  Json json = pipeline::extension_json(outcome);
  json.set("workspace", text_or_null(outcome.workspace));
  if (!dropped_.empty()) {
    json.set("dropped", Json::strings(dropped_));
  }
  if (!late_headers_.is_null()) {
    json.set("headers", late_headers_);
  }
  return json;
}

Status run_chat(pipeline::Pipeline& pipeline, http::Exchange& exchange, ParsedChat& parsed,
                Reply& reply, std::string answer_id, pipeline::NativeClient* native) {
  if (parsed.request.choices > 1) {
    TRY_OK(exchange.memory().grow(bytes_of_further_choices(parsed.request)));
  }
  ReplyListener listener(exchange, reply, parsed.request.stream, std::move(parsed.dropped));
  const pipeline::RunOptions options{
      .request_id = exchange.request_id(),
      .answer_id = std::move(answer_id),
      .hold_memory = [&exchange](std::int64_t bytes) { return exchange.memory().grow(bytes); },
      .native = native};
  pipeline::Outcome outcome = pipeline.run(exchange.caller(), parsed.request, options, listener);
  if (!exchange.has_replied()) {
    set_closing_headers(exchange, outcome);
    if (!outcome.status) {
      return reply.send_refusal(outcome.status.error()) ? Status() : outcome.status;
    }
  }
  if (outcome.status) {
    reply.finish(outcome);
  } else {
    outcome.status = Failure(exchange.explain(outcome.status.error()));
    reply.fail(outcome);
  }
  return {};
}

void set_dropped_header(http::Exchange& exchange, const std::vector<std::string>& dropped) {
  if (!dropped.empty()) {
    exchange.set_header(kDroppedHeader, dropped_list(dropped));
  }
}

Json cost_json(NanoCredits cost) { return Json::decimal(format_credits(cost)); }

Json service_tier_json(const TokenUsage& usage) {
  return usage.service_tier == ServiceTier::kStandard
             ? "default"
             : kServiceTierNames.at(static_cast<std::size_t>(usage.service_tier));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json progress_json(const pipeline::Event& event) {
  if (const auto* call = event.as<pipeline::ExecutionStarted>()) {
    return progress("execution.started", call->id,
                    Json::object({{"language", call->language},
                                  {"code", call->code},
                                  {"packages", Json::strings(call->packages)}}));
  }
  if (const auto* output = event.as<pipeline::ExecutionOutput>()) {
    const bool is_stdout = output->stream == execution::OutputStream::kStdout;
    return progress(
        "execution.output", output->id,
        Json::object({{"stream", is_stdout ? "stdout" : "stderr"}, {"text", output->text}}));
  }
  if (const auto* execution = event.as<pipeline::ExecutionFinished>()) {
    return progress("execution.finished", execution->call.id,
                    execution::to_json(execution->result));
  }
  return {};
}

}  // namespace sandgate::api
