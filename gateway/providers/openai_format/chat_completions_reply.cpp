// Reads Chat Completions replies, in the many ways in which servers write them.
#include <algorithm>
#include <initializer_list>
#include <set>

#include "common/text.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/decoding/finish_reasons.h"
#include "gateway/providers/decoding/provider_errors.h"
#include "gateway/providers/openai_format/chat_completions.h"
#include "gateway/providers/openai_format/responses_tools.h"
#include "gateway/providers/openai_format/usage_counters.h"

namespace sandgate::providers {
namespace {

using chat::FinishReason;

constexpr std::size_t kMaxCalls = 1024;

// Puts the pieces of tool calls in order. Servers leave out indexes or ids, give every call the
// index 0, or interleave calls; a call is held back until the one before it is whole.
class CallSorter {
 public:
  // False when there are too many calls.
  bool add(const Json& piece, AnswerWriter& answer) {
    const Json& function = piece["function"];
    const std::size_t position = position_of(piece);
    if (position == calls_.size()) {
      calls_.push_back({.index = piece["index"]});
    }
    Call& call = calls_[position];
    if (call.id.empty()) {
      call.id = piece["id"].as_string();
    }
    if (call.name.empty()) {
      call.name = function["name"].as_string();
    }
    const Json& arguments = function["arguments"];
    const std::size_t size_before = call.arguments.size();
    call.arguments += arguments.is_object() ? arguments.dump() : arguments.as_string();
    bytes_ += call.arguments.size() - size_before;

    if (position == current_ + 1 && size_before == 0 && is_whole(calls_[current_])) {
      ++current_;
    }
    write(calls_[current_], answer);
    return calls_.size() <= kMaxCalls;
  }

  void flush(AnswerWriter& answer) {
    for (; current_ < calls_.size(); ++current_) {
      write(calls_[current_], answer);
    }
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Call {
    Json index;
    std::string id;
    std::string name;
    std::string arguments;
    std::size_t written = 0;
    bool is_started = false;
  };

  static bool is_whole(const Call& call) {
    return trim(call.arguments).ends_with('}') && Json::parse(call.arguments).has_value();
  }

  [[nodiscard]] std::size_t position_of(const Json& piece) const {
    const std::string& id = piece["id"].as_string();
    const bool is_named = !piece["function"]["name"].as_string().empty();
    for (std::size_t position = calls_.size(); position-- > 0;) {
      const Call& call = calls_[position];
      if (piece.has("index") ? call.index != piece["index"] : !id.empty() && id != call.id) {
        continue;
      }
      const bool begins_another = is_named && !call.name.empty() &&
                                  ((!id.empty() && id != call.id) || is_whole(call)) &&
                                  (id != call.id || piece["function"]["arguments"] != Json(""));
      return begins_another ? calls_.size() : position;
    }
    return calls_.size();
  }

  static void write(Call& call, AnswerWriter& answer) {
    if (call.name.empty()) {
      return;
    }
    if (!std::exchange(call.is_started, true)) {
      answer.start_call(call.id, call.name);
    }
    answer.arguments(call.arguments.substr(std::exchange(call.written, call.arguments.size())));
  }

  std::vector<Call> calls_;
  std::size_t current_ = 0;
  std::size_t bytes_ = 0;
};

// A string, or a list of parts from some servers.
std::string text_of(const Json& content) {
  std::string text = content.as_string();
  for (const Json& part : content.items()) {
    text += part["text"].as_string();
  }
  return text;
}

// OpenRouter gives a model's images as data URLs.
void read_images(const Json& message, AnswerWriter& answer) {
  constexpr std::string_view kScheme = "data:";
  constexpr std::string_view kEncoding = ";base64,";
  for (const Json& image : message["images"].items()) {
    const std::string& url = image["image_url"]["url"].as_string();
    if (const std::size_t end = url.find(kEncoding);
        url.starts_with(kScheme) && end != std::string::npos) {
      answer.image("", "",
                   {.mime = url.substr(kScheme.size(), end - kScheme.size()),
                    .base64 = url.substr(end + kEncoding.size())});
    } else {
      answer.drop("images");
    }
  }
}

void name_unread_members(const Json& holder, std::initializer_list<std::string_view> names,
                         AnswerWriter& answer) {
  for (const std::string_view name : names) {
    if (holder[name].size() > 0) {
      answer.drop(name);
    }
  }
}

class ChatReader : public ReplyReader {
 public:
  ChatReader(const OpenAiFormatAdapter& server, const router::Model& model,
             std::size_t max_held_bytes)
      : server_(server),
        rules_(server.rules(model)),
        source_{.provider = model.provider, .family = model.family},
        max_held_bytes_(max_held_bytes) {}

  Decoded<void> read(const Json& event, Reply& reply) override {
    // A failure may still bring the usage.
    Decoded<void> outcome = read_choices(event, reply);
    read_usage(find_chat_usage(event), reply);
    tier_ = served_tier(event["service_tier"], tier_);
    reply.metering.usage.service_tier = tier_;
    return outcome;
  }

  Decoded<void> end(Reply& reply) override {
    // Usage that came before the last of the text does not cover it.
    reply.metering.is_final = reply.metering.has_input && !has_output_after_usage_;
    if (failed_ending_) {
      return std::unexpected(*failed_ending_);
    }
    for (auto& [index, held] : held_) {
      AnswerWriter& answer = *reply.choice(index);
      write_text(held.think_tags.flush(), {}, answer);
      for (const Json& citation : held.citations) {
        read_url_citation(citation, answer);
      }
      held.calls.flush(answer);
      held.reasoning->on_end(answer);
      if (reply.metering.usage.web_searches > 0) {
        write_search(held.citations, answer);
      }
    }
    return {};
  }

 private:
  struct Held {
    ThinkTagFilter think_tags;
    CallSorter calls;
    std::unique_ptr<ReasoningKeeper> reasoning;
    std::vector<Json> citations;  // They may come before their text.
    std::size_t citation_bytes = 0;
  };

  // This format shows no search, but only the pages that it found.
  static void write_search(const std::vector<Json>& citations, AnswerWriter& answer) {
    chat::HostedResult result{.call_id = answer.hosted_call({})};
    std::set<std::string_view> seen;
    for (const Json& citation : citations) {
      if (seen.insert(citation["url"].as_string()).second) {
        result.pages.push_back({.url = citation["url"].as_string(),
                                .title = citation["title"].as_string(),
                                .text = citation["content"].as_string()});
      }
    }
    answer.hosted_result(std::move(result));
  }

  static void read_extras(const Json& message, Held& held, AnswerWriter& answer) {
    for (const Json& annotation : message["annotations"].items()) {
      if (annotation.has("url_citation")) {
        held.citation_bytes +=
            held.citations.emplace_back(annotation["url_citation"]).dump().size();
      } else {
        answer.drop("annotations");
      }
    }
    read_images(message, answer);
    name_unread_members(message, {"audio", "function_call", "executed_tools"}, answer);
  }

  Held& held_for(std::int64_t choice) {
    if (const auto found = held_.find(choice); found != held_.end()) {
      return found->second;
    }
    Held held{.think_tags = ThinkTagFilter(rules_.writes_think_tags),
              .reasoning = server_.make_reasoning_keeper(source_)};
    return held_.emplace(choice, std::move(held)).first->second;
  }

  Decoded<void> read_choices(const Json& event, Reply& reply) {
    if (event.has("error") || event["object"].as_string() == "error") {
      return std::unexpected(classify_inline_error(event));
    }
    for (const Json& choice : event["choices"].items()) {
      if (AnswerWriter* answer = reply.choice(choice["index"].as_int())) {
        TRY_DECODE(read_choice(choice, *answer));
        name_unread_members(event, {"citations", "search_results"}, *answer);
      }
    }
    return {};
  }

  Decoded<void> read_choice(const Json& choice, AnswerWriter& answer) {
    const bool is_whole = choice.has("message") && !choice.has("delta");
    TRY_DECODE(read_message(choice, choice[is_whole ? "message" : "delta"], answer));
    const std::string& reason = choice["finish_reason"].as_string();
    if (choice.has("error")) {
      return std::unexpected(classify_inline_error(choice));
    }
    if (!is_whole && reason.empty()) {
      return {};
    }
    // Some servers give a whole reply no finish reason.
    const Decoded<FinishReason> ending =
        read_ending(reason.empty() ? "stop" : reason, choice["native_finish_reason"].as_string());
    if (!ending) {
      // The usage follows in an event of its own, so the failure waits for the end of the reply.
      failed_ending_ = ending.error();
    }
    answer.set_finish({.reason = ending.value_or(FinishReason::kLength)});
    return {};
  }

  Decoded<void> read_message(const Json& choice, const Json& message, AnswerWriter& answer) {
    Held& held = held_for(choice["index"].as_int());
    read_reasoning(message, *held.reasoning, answer);
    bool fits = held.reasoning->on_message(message);
    const std::string text = text_of(message["content"]);
    write_text(held.think_tags.pass(text), choice["logprobs"]["content"], answer);
    answer.refusal(message["refusal"].as_string());
    read_extras(message, held, answer);
    for (const Json& piece : message["tool_calls"].items()) {
      fits = fits && held.calls.add(piece, answer);
    }
    has_output_after_usage_ |= !text.empty() || message["tool_calls"].size() > 0;
    if (!fits ||
        held.calls.bytes() + held.reasoning->held_bytes() + held.citation_bytes > max_held_bytes_) {
      return broken_reply("the answer's tool calls or reasoning details are too large");
    }
    return {};
  }

  void read_reasoning(const Json& message, ReasoningKeeper& keeper, AnswerWriter& answer) {
    for (const std::string_view field : {"reasoning_content", "reasoning"}) {
      const std::string& text = message[field].as_string();
      if (text.empty()) {
        continue;
      }
      answer.reasoning(text);
      has_output_after_usage_ = true;
      keeper.on_text(field, answer);
      return;  // Some servers write the same text in both.
    }
  }

  static void write_text(ThinkTagFilter::Parted parted, const Json& logprobs,
                         AnswerWriter& answer) {
    answer.reasoning(std::move(parted.reasoning));
    answer.text(std::move(parted.text), logprobs);
  }

  void read_usage(const Json& counters, Reply& reply) {
    if (!counters.is_object()) {
      return;
    }
    counters_.update(counters);
    if (rules_.has_unlisted_tokens) {
      counters_.add_unlisted(counters);
    }

    Metering& metering = reply.metering;
    metering.usage = counters_.usage();
    // A server that does not count writes zeros.
    metering.has_input = metering.usage.total_input() > 0;
    metering.is_final = metering.has_input && !reply.answers.empty() &&
                        std::all_of(reply.answers.begin(), reply.answers.end(),
                                    [](const auto& answer) { return answer.second.has_finish(); });
    server_.read_cost(counters, metering);
    has_output_after_usage_ = false;
  }

  const OpenAiFormatAdapter& server_;
  ServerRules rules_;
  ReplySource source_;
  std::size_t max_held_bytes_;
  std::map<std::int64_t, Held> held_;  // By choice.

  UsageCounters counters_;
  ServiceTier tier_ = ServiceTier::kStandard;
  std::optional<ProviderFault> failed_ending_;
  bool has_output_after_usage_ = false;
};

}  // namespace

std::unique_ptr<ReplyReader> make_chat_reader(const OpenAiFormatAdapter& server,
                                              const router::Model& model,
                                              std::size_t max_held_bytes) {
  return std::make_unique<ChatReader>(server, model, max_held_bytes);
}

}  // namespace sandgate::providers
