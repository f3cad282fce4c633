// What the readers of all providers' replies share. A reader knows one vendor's JSON and tells an
// AnswerWriter what it says; the writer makes well-formed deltas of that.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "gateway/providers/adapter.h"
#include "gateway/providers/decoding/text_filters.h"

namespace sandgate::providers {

// The start of the ids that the gateway makes for calls that came without one.
constexpr std::string_view kMadeUpIdPrefix = "call_sg_";

// A reply in progress.
struct Reply;

// Writes one choice. Calls follow each other: the next part ends the call before it.
class AnswerWriter {
 public:
  AnswerWriter(Reply& reply, int choice);

  // Each of these three ignores an empty text.
  void text(std::string text, Json logprobs = {});
  void reasoning(std::string text);
  void refusal(std::string text);

  void start_call(std::string id, const std::string& name);
  void arguments(std::string text);

  // Returns the call's id, which is made up if it has none.
  std::string hosted_call(chat::HostedCall call, chat::ProviderState state = {});
  void hosted_result(chat::HostedResult result, chat::ProviderState state = {});
  [[nodiscard]] const std::string& last_hosted_id() const { return last_hosted_id_; }
  // The call and the result of a generated image. One without bytes has failed.
  void image(std::string id, const std::string& prompt, chat::Media image,
             const chat::ProviderState& state = {});

  // A block is the provider's unit of text. Several in a row make one part.
  void begin_text_block();
  // Each cites text that has been written. A place that is not found becomes the text's end.
  void cite_block(chat::Citation citation);
  void cite_characters(chat::Citation citation, std::int64_t begin,
                       std::int64_t end);  // Of a block.
  void cite_passage(chat::Citation citation, std::string_view passage, std::int64_t likely_byte);

  // Names something in the reply that has no neutral form.
  void drop(std::string_view what);

  // Ends the reasoning with its state. Where none was shown, it makes an empty part.
  void end_reasoning(chat::ProviderState state);
  // Gives the state to the last part, or to an empty one if that has a state or there is none.
  void keep_state(chat::ProviderState state);
  // The same, but not until the part ends, so that the text is not cut in two.
  void keep_state_at_end(chat::ProviderState state) { late_state_ = std::move(state); }

  // The last word counts. kStop and kToolCalls are set right by whether there were calls.
  void set_finish(chat::Finish finish) { finish_ = std::move(finish); }
  [[nodiscard]] bool has_finish() const { return finish_.has_value(); }
  void close();

 private:
  enum class Open : std::uint8_t { kNothing, kText, kReasoning, kRefusal, kCall };

  void switch_to(Open kind);
  void emit_text(std::string text, Json logprobs);
  void release_held_text();
  void cite(chat::Citation citation, std::size_t begin, std::size_t end);
  template <typename Content>
  void emit_whole(Content content, chat::ProviderState state);
  template <typename Content>
  void emit(Content content);
  [[nodiscard]] bool is_stopped() const { return !stop_.matched().empty(); }

  Reply& reply_;
  int choice_;
  StopFilter stop_;
  FenceFilter fence_;
  Open open_ = Open::kNothing;
  bool last_part_takes_state_ = false;
  bool call_has_arguments_ = false;
  std::set<std::string> call_ids_;
  std::string last_hosted_id_;
  std::set<std::string, std::less<>> dropped_;
  // Of the last Text part. Its text is kept only if the reply may cite it.
  std::string part_text_;
  std::size_t part_bytes_ = 0;
  std::size_t block_start_ = 0;
  bool text_part_is_open_ = false;
  chat::ProviderState late_state_;
  std::optional<chat::Finish> finish_;
};

struct Reply {
  // Null for a choice that was not asked for.
  AnswerWriter* choice(std::int64_t index);
  AnswerWriter& answer() { return *choice(0); }

  // Of the request.
  int choices_asked = 1;
  std::vector<std::string> stop_sequences;
  bool wants_json = false;
  bool may_cite = false;
  std::map<std::string, std::string>
      tool_names;  // The client's, by the changed name that was sent.

  std::map<int, AnswerWriter> answers;
  std::vector<chat::Delta>* deltas = nullptr;
  Metering metering;
};

class ReplyReader {
 public:
  virtual ~ReplyReader() = default;
  // Takes one event of a stream, or a whole body.
  virtual Decoded<void> read(const Json& event, Reply& reply) = 0;
  // Hands over whatever it held back.
  virtual Decoded<void> end(Reply& /*reply*/) { return {}; }
};

std::unique_ptr<Decoder> make_reply_decoder(std::unique_ptr<ReplyReader> reader, Reply reply,
                                            std::size_t max_event_bytes);

// A counter of a provider, kept within what sums can take. `latest` stands where it is absent.
std::int64_t token_count(const Json& counter, std::int64_t latest = 0);

// The tier that a reply names. `latest` stands where it names none that has a price.
ServiceTier served_tier(const Json& name, ServiceTier latest);

// Usage where the input count includes the cache's, and the output count the reasoning. Counters
// that overlap are cut down, so that no token is in two buckets.
TokenUsage split_usage(std::int64_t all_input, std::int64_t cache_read, std::int64_t cache_write,
                       std::int64_t output, std::int64_t reasoning);

}  // namespace sandgate::providers
