#include "gateway/api/dialect/relayed_reply.h"

#include <utility>

#include "common/config.h"
#include "common/text.h"
#include "gateway/api/dialect/reply.h"
#include "gateway/http/errors.h"
#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::api {
namespace {

using providers::Decoded;

constexpr std::size_t kLargestRelayedEvent = 64 * kMiB;  // A 4K image that does not compress.
constexpr Millis kSilenceToFill = 10 * kSecond;

std::unexpected<providers::ProviderFault> wrong_form() {
  return providers::broken_reply("the reply is not of the kind that this route gives");
}

Decoded<void> check_no_error(const Json& reply) {
  if (reply.has("error") || reply["type"].as_string() == "error") {
    return std::unexpected(providers::classify_inline_error(reply));
  }
  return {};
}

// A `usage` is never made up, since typed clients would miss its other members.
void add_cost(const pipeline::RelayOutcome& outcome, Json& reply) {
  if (reply["usage"].is_object()) {
    reply.slot("usage").set("cost", cost_json(outcome.cost));
  }
  Json extension = pipeline::extension_json(
      {.route = outcome.route, .cost_is_estimate = outcome.consumption.is_estimate});
  extension.set("cost", cost_json(outcome.cost));
  reply.set("sandgate", std::move(extension));
}

}  // namespace

pipeline::RelayOutcome RelayedReply::call(pipeline::Pipeline& pipeline,
                                          pipeline::RelayOrder order) {
  order.request_id = exchange_.request_id();
  return pipeline.relay(exchange_.caller(), order, *this);
}

Status RelayedReply::serve(pipeline::Pipeline& pipeline, pipeline::RelayOrder order) {
  return finish(call(pipeline, std::move(order)));
}

Status RelayedReply::finish(const pipeline::RelayOutcome& outcome) {
  if (sends_events_ || held_) {
    end_events(outcome);
    return {};
  }
  if (exchange_.has_replied()) {
    return outcome.status;
  }
  if (outcome.status || outcome.cost > 0) {
    exchange_.set_header("X-Sandgate-Cost", format_credits(outcome.cost));
  }
  if (!outcome.status && outcome.cost > 0) {
    exchange_.set_header("X-Should-Retry", "false");  // The SDKs would pay for it again.
  }
  if (outcome.refusal && Json::parse(outcome.refusal->body).value_or(Json())["error"].is_object()) {
    exchange_.send(outcome.refusal->head.status, "application/json", outcome.refusal->body);
    return {};
  }
  TRY_OK(outcome.status);
  if (whole_.is_null()) {
    exchange_.send(200, content_type_, body_);
    return {};
  }
  if (whole_.is_object()) {
    add_cost(outcome, whole_);
  }
  exchange_.send_json(whole_);
  return {};
}

void RelayedReply::end_events(const pipeline::RelayOutcome& outcome) {
  if (!outcome.status) {
    // What was made before the provider failed is paid for, unless the ledger is what failed.
    const Code code = outcome.status.error().code;
    if (code == Code::kUpstream || code == Code::kTimeout) {
      release_held_event();
    }
    Json event = http::openai_error(exchange_.explain(outcome.status.error()));
    event.set("type", "error");
    add_cost(outcome, event);
    write_event("error", event);
    return;
  }
  // After keep-alives, another attempt can have answered with a whole body.
  HeldEvent last = held_ ? std::move(*held_) : HeldEvent{.data = std::move(whole_)};
  add_cost(outcome, last.data);
  write_event(last.name, last.data);
  if (last.name.empty()) {
    exchange_.write("data: [DONE]\n\n");
  }
}

Decoded<void> RelayedReply::read_whole(Json& /*reply*/) { return wrong_form(); }

Decoded<void> RelayedReply::read_event(Json&& /*event*/) { return wrong_form(); }

Decoded<void> RelayedReply::read_bytes(std::string_view /*content_type*/,
                                       std::string_view /*bytes*/) {
  return wrong_form();
}

void RelayedReply::pass_event(std::string name, Json event, bool can_end_answer) {
  has_begun_ = true;
  release_held_event();
  if (can_end_answer) {
    is_complete_ = true;
    held_ = {std::move(name), std::move(event)};
  } else {
    write_event(name, event);
  }
}

void RelayedReply::pass_bytes(std::string_view content_type, std::string_view bytes) {
  has_begun_ = true;
  if (!exchange_.has_replied()) {
    exchange_.set_header("X-Accel-Buffering", "no");
    exchange_.begin_stream(content_type);
  }
  exchange_.write(bytes);
}

void RelayedReply::release_held_event() {
  if (const std::optional<HeldEvent> event = std::exchange(held_, std::nullopt)) {
    write_event(event->name, event->data);
  }
}

void RelayedReply::open_events() {
  if (!std::exchange(sends_events_, true)) {
    exchange_.begin_events();
  }
  last_write_ = steady_ms();
}

void RelayedReply::write_event(std::string_view name, const Json& data) {
  open_events();
  exchange_.write_event(name, data);
}

Result<pipeline::PreparedCall> RelayedReply::prepare(const router::Model& model) {
  exchange_.set_header("X-Sandgate-Model", model.id);
  return plan(model);
}

void RelayedReply::on_head(const upstream::ReplyHead& head) {
  content_type_ = to_lower(head.header("content-type"));
  form_ = content_type_.starts_with("application/json") ? Form::kWhole : Form::kBytes;
  if (content_type_.starts_with("text/event-stream")) {
    form_ = Form::kEvents;
    splitter_.emplace(kLargestRelayedEvent);
  }
  body_.clear();
  is_complete_ = false;
}

Decoded<bool> RelayedReply::on_bytes(std::string_view bytes) {
  if (form_ == Form::kWhole) {
    body_ += bytes;
    return false;
  }
  if (form_ == Form::kBytes) {
    TRY_DECODE(read_bytes(content_type_, bytes));
    return has_begun_;
  }
  std::vector<Json> events;
  const Decoded<void> split = splitter_->feed(bytes, events);
  const Decoded<bool> had_output = read_events(events);
  return split || !had_output ? had_output : std::unexpected(split.error());
}

Decoded<bool> RelayedReply::read_events(std::vector<Json>& events) {
  for (Json& event : events) {
    TRY_DECODE(check_no_error(event));
    TRY_DECODE(read_event(std::move(event)));
  }
  return !events.empty();
}

Decoded<void> RelayedReply::on_end() {
  if (form_ == Form::kWhole) {
    return read_body();
  }
  if (form_ == Form::kBytes) {
    return read_bytes(content_type_, "");
  }
  std::vector<Json> events;
  TRY_DECODE(splitter_->finish(events));
  TRY_DECODE(read_events(events));
  return is_complete_ ? Decoded<void>() : providers::cut_off_reply();
}

Decoded<void> RelayedReply::read_body() {
  Result<Json> reply = Json::parse(std::exchange(body_, {}));
  if (!reply) {
    return providers::broken_reply("the reply is not valid JSON");
  }
  TRY_DECODE(check_no_error(*reply));
  TRY_DECODE(read_whole(*reply));
  whole_ = std::move(*reply);
  return {};
}

bool RelayedReply::client_left() {
  // An image can take minutes, and a proxy in front drops a stream that is silent for so long.
  if (form_ == Form::kEvents && wants_events() && steady_ms() - last_write_ >= kSilenceToFill) {
    open_events();
    exchange_.write_keep_alive();
  }
  return exchange_.client_left();
}

}  // namespace sandgate::api
