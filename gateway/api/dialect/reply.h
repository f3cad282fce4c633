// The reply to a chat request, in one dialect, and the run that feeds it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gateway/api/dialect/requests.h"
#include "gateway/http/exchange.h"
#include "gateway/pipeline/pipeline.h"

namespace sandgate::execution {
class ContainerFiles;
}

namespace sandgate::api {

// A streamed reply writes its events to the exchange; any other only gathers what it needs.
class Reply {
 public:
  virtual ~Reply() = default;

  virtual void begin(const pipeline::Started& started) = 0;
  // A delta or news of an execution.
  virtual void add(const pipeline::Event& event) = 0;
  // Sends the whole reply, or the stream's last events.
  virtual void finish(const pipeline::Outcome& outcome) = 0;
  // Ends a stream with an error event. Keep-alives can have opened it before begin().
  virtual void fail(const pipeline::Outcome& outcome) = 0;

  // These two are for a request that may be forwarded. The first is asked when a model has begun.
  [[nodiscard]] virtual std::vector<std::string> dropped_in_parsing() const { return {}; }
  // Answers a failed run with the provider's own error. False if there is none to show.
  virtual bool send_refusal(const Error& /*error*/) { return false; }

  // For a header that came too late to be sent. It goes into the `sandgate` member instead.
  void add_late_header(std::string_view name, const std::string& value);
  // Names something of the model's answer that the reply lacks, in the `sandgate` member.
  void add_dropped(std::string_view what);
  // Takes over what those two were told in another reply.
  void take_notes_of(const Reply& other);

 protected:
  // The `sandgate` member.
  [[nodiscard]] Json extension(const pipeline::Outcome& outcome) const;

 private:
  Json late_headers_;
  std::vector<std::string> dropped_;
};

std::unique_ptr<Reply> make_chat_reply(http::Exchange& exchange, const ParsedChat& parsed);
std::unique_ptr<Reply> make_messages_reply(http::Exchange& exchange, const ParsedChat& parsed,
                                           Millis workspace_lifetime);

struct ResponsesReplyOptions {
  std::string id;
  Json settings;  // The request's fields that a response repeats.
  std::string public_url;
  ClientTools client_tools;
  execution::ContainerFiles* container_files = nullptr;  // To cite them.
  // Gets the finished response before the client does, and says whether it was stored. May be
  // empty.
  std::function<bool(const Json& response, const pipeline::Outcome& outcome)> store;
};

std::unique_ptr<Reply> make_responses_reply(http::Exchange& exchange, const ParsedChat& parsed,
                                            ResponsesReplyOptions options);

// Runs the request to its end. A failure is returned, unless a stream has been opened by then.
// `answer_id` and `native` are as in pipeline::RunOptions.
Status run_chat(pipeline::Pipeline& pipeline, http::Exchange& exchange, ParsedChat& parsed,
                Reply& reply, std::string answer_id = {}, pipeline::NativeClient* native = nullptr);

void set_dropped_header(http::Exchange& exchange, const std::vector<std::string>& dropped);
Json cost_json(NanoCredits cost);
// OpenAI's `service_tier`: the one that served the call.
Json service_tier_json(const TokenUsage& usage);
Json text_or_null(const std::string& text);
// A `sandgate` member that tells of an execution's start, output or end; null for other events.
Json progress_json(const pipeline::Event& event);

}  // namespace sandgate::api
