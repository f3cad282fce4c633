#include "gateway/api/dialect/native_chat.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/waiting.h"
#include "credits/amount.h"
#include "gateway/api/dialect/own_files.h"
#include "gateway/api/dialect/usage.h"
#include "gateway/http/budget.h"
#include "gateway/http/json_body.h"
#include "gateway/pipeline/native_client.h"
#include "gateway/pipeline/preparation.h"

namespace sandgate::api {
namespace {

using forwarding::Dialect;

// The others tell of the operator's account, or of limits that are not this client's.
constexpr std::string_view kRelayedHeaders[] = {
    "openai-model",    "openai-processing-ms", "openai-version", "x-reasoning-included",
    "x-generation-id", "deprecation",          "sunset",         "warning"};

bool is_relayed_status(int status) {
  return status == 400 || status == 404 || status == 413 || status == 422;
}

Json usage_in_dialect(Dialect dialect, const pipeline::Outcome& outcome) {
  switch (dialect) {
    case Dialect::kMessages: {
      Json usage = messages_usage_json(outcome.usage);
      usage.set("cost", cost_json(outcome.cost));
      return usage;
    }
    case Dialect::kResponses:
      return responses_usage_json(outcome);
    case Dialect::kChatCompletions:
      break;
  }
  return chat_usage_json(outcome);
}

// The reply of a run that may forward its request. A translated answer goes on to its own reply.
class NativeReply final : public Reply, public pipeline::NativeClient {
 public:
  NativeReply(http::Exchange& exchange, const NativeChat& chat,
              const forwarding::NativeRequest& request)
      : exchange_(exchange), chat_(chat), request_(request) {}

  [[nodiscard]] const forwarding::NativeRequest& request() const override { return request_; }

  Result<chat::Request> translate() override {
    TRY(translation_, chat_.translate());
    return std::move(translation_.parsed.request);
  }

  void on_head(const upstream::ReplyHead& head) override {
    if (exchange_.has_replied()) {
      return;
    }
    for (const auto& [name, value] : head.headers) {
      if (name == "request-id" || name == "x-request-id") {
        exchange_.set_header("X-Sandgate-Provider-Request-Id", value);
      } else if (std::ranges::count(kRelayedHeaders, name) > 0) {
        exchange_.set_header(name, value);
      }
    }
  }

  void relay(std::string_view events) override { exchange_.write(events); }

  [[nodiscard]] std::vector<std::string> dropped_in_parsing() const override {
    return forwarded ? std::vector<std::string>() : translation_.parsed.dropped;
  }

  void begin(const pipeline::Started& started) override {
    if (!forwarded) {
      translation_.reply->begin(started);
    }
  }

  void add(const pipeline::Event& event) override {
    if (!forwarded) {
      translation_.reply->add(event);
    }
  }

  void finish(const pipeline::Outcome& outcome) override {
    if (!forwarded) {
      translated().finish(outcome);
      return;
    }
    forwarding::Totals totals = totals_of(outcome);
    if (chat_.store) {
      totals.is_stored = true;
      totals.is_stored = chat_.store(forwarded->whole(totals));
    }
    if (chat_.request.outline.stream) {
      exchange_.write(forwarded->closing(totals));
    } else {
      exchange_.send(200, "application/json", forwarded->closing(totals));
    }
  }

  void fail(const pipeline::Outcome& outcome) override {
    if (!forwarded) {
      if (translation_.reply) {
        translated().fail(outcome);
      }
      return;
    }
    // The mark of a key that the provider quoted.
    const Error& error = outcome.status.error();
    const bool may_quote = !error.message.contains("[hidden]");
    exchange_.write(forwarded->failure(error, totals_of(outcome), may_quote));
  }

  bool send_refusal(const Error& error) override {
    // For these, the gateway's own message has a cause that the provider's lacks.
    const bool knows_better =
        error.code == Code::kNotFound && model &&
        (model->retired || model->price.provisional || model->provider == "openrouter");
    if (!refusal || !refusal->may_be_shown || knows_better ||
        !is_relayed_status(refusal->head.status)) {
      return false;
    }
    const std::optional<std::string> body = forwarding::shown_refusal(std::move(refusal->body));
    if (body) {
      on_head(refusal->head);
      exchange_.send(refusal->head.status, "application/json", *body);
    }
    return body.has_value();
  }

 private:
  Reply& translated() {
    translation_.reply->take_notes_of(*this);
    return *translation_.reply;
  }

  [[nodiscard]] forwarding::Totals totals_of(const pipeline::Outcome& outcome) const {
    return {.usage = usage_in_dialect(chat_.request.dialect, outcome),
            .extension = extension(outcome)};
  }

  http::Exchange& exchange_;
  const NativeChat& chat_;
  const forwarding::NativeRequest& request_;  // The chat's own, with its files in place.
  Translation translation_;
};

// Nothing if Sandgate's own fields are at fault, which the dialect's parser then says.
std::optional<ParsedChat> outline_of(const forwarding::NativeRequest& request) {
  const forwarding::JsonView workspace = request.root["workspace"];
  if (request.needs_translation || !request.file_blocks.empty() ||
      (!workspace.is_null() && workspace.text_bytes() == 0)) {
    return std::nullopt;
  }
  ParsedChat outline{.request = request.outline};
  if (const forwarding::JsonView limit = request.root["max_cost"]; !limit.is_null()) {
    const Result<NanoCredits> amount = credits::credits_from_json(
        limit.is_empty() ? forwarding::tree_of(limit) : Json(), "max_cost");
    if (!amount) {
      return std::nullopt;
    }
    outline.request.max_cost = *amount;
  }
  return outline;
}

// The vendors' own limits on metadata are far lower.
Json tree_if_small(forwarding::JsonView value) {
  constexpr std::size_t kMostBytes = 65536;
  return value.raw().size() <= kMostBytes ? forwarding::tree_of(value) : Json();
}

// Sandboxes and stored files are reached through calls that block.
bool may_block(const forwarding::NativeRequest& request) {
  return request.needs_translation || !request.file_blocks.empty() ||
         pipeline::runs_code(request.outline) || std::ssize(request.body) > kMostBytesOnLoop;
}

// Not inlined, so that its large values are not on the stack of a forwarded stream.
[[gnu::noinline]] Status translate_and_run(pipeline::Pipeline& pipeline, http::Exchange& exchange,
                                           const NativeChat& chat) {
  TRY(Translation translation, chat.translate());
  return run_chat(pipeline, exchange, translation.parsed, *translation.reply, chat.answer_id);
}

// `request` is the chat's own, with its files in place.
Status answer(pipeline::Pipeline& pipeline, http::Exchange& exchange, const NativeChat& chat,
              const forwarding::NativeRequest& request) {
  std::optional<ParsedChat> outline = outline_of(request);
  if (!outline) {
    return translate_and_run(pipeline, exchange, chat);
  }
  NativeReply reply(exchange, chat, request);
  return run_chat(pipeline, exchange, *outline, reply, chat.answer_id, &reply);
}

}  // namespace

Result<forwarding::NativeRequest> read_native(http::Exchange& exchange, Dialect dialect) {
  TRY(std::string body, exchange.read_body());
  return scan_native(exchange, dialect, std::move(body));
}

Result<forwarding::NativeRequest> scan_native(http::Exchange& exchange, Dialect dialect,
                                              std::string body) {
  const auto header = [&exchange](std::string_view name) { return exchange.header(name); };
  TRY_OK(exchange.memory().grow(forwarding::JsonIndex::most_bytes_for_request(body)));
  return forwarding::NativeRequest::scan(dialect, std::move(body), header);
}

Result<Json> tree_of_body(http::Exchange& exchange, const forwarding::NativeRequest& request) {
  if (!request.root.exists()) {
    return http::parse_body(request.body, exchange.memory());  // It names the fault.
  }
  return http::build_within_budget(request.body, exchange.memory(),
                                   [&request] { return forwarding::tree_of(request.root); });
}

Status run_native_chat(pipeline::Pipeline& pipeline, http::Exchange& exchange,
                       const NativeChat& chat) {
  const forwarding::JsonView root = chat.request.root;
  exchange.offer_tags(tree_if_small(root["metadata"]), tree_if_small(root["user"]));
  if (!may_block(chat.request)) {
    return answer(pipeline, exchange, chat, chat.request);
  }
  return off_loop([&]() -> Status {
    TRY(const auto filled, with_own_files(pipeline, exchange, chat.request));
    return answer(pipeline, exchange, chat, filled ? *filled : chat.request);
  });
}

}  // namespace sandgate::api
