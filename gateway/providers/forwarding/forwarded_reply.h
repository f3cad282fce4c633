// A provider's reply on its way to a client that speaks the same dialect. Whole events pass as they
// came. Those before the first output wait, so that another attempt can still take over, and the
// last ones wait for the charge.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/providers/adapter.h"
#include "gateway/providers/forwarding/event_framer.h"
#include "gateway/providers/forwarding/json_edits.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::forwarding {

constexpr std::size_t kMaxReplyPieceBytes = std::size_t{32} * 1024 * 1024;

struct ChoiceNotes {
  std::string text;
  std::string first_call_id;
  std::string first_call_arguments;  // Where the dialect has them as text.
  bool has_calls = false;
  bool has_ended = false;
  bool is_whole = false;  // It ended by itself, and is no refusal.
  bool has_refusal = false;
  bool is_cut_off = false;
};

// What the gateway has learnt from a reply so far.
struct ReplyNotes {
  providers::Metering metering;
  std::vector<ChoiceNotes> choices;
  // For an estimate, in case the provider's count never comes.
  std::int64_t output_bytes = 0;
  std::int64_t output_pieces = 0;
  std::int64_t searches = 0;
  std::int64_t fetches = 0;
  std::int64_t images = 0;
};

// What the gateway adds to the end of a reply.
struct Totals {
  Json usage;      // In the dialect's form and with `cost`, for a reply that has none.
  Json extension;  // The `sandgate` member.
  // A stored response says so, and names the one before it, though the provider saw neither.
  bool is_stored = false;
};

// One attempt's reply. The request and the model must outlive it.
class ForwardedReply {
 public:
  static std::unique_ptr<ForwardedReply> make(const NativeRequest& request,
                                              const router::Model& model);
  virtual ~ForwardedReply() = default;

  // Appends to `out` what may go to the client now, also if it then fails. True if the bytes held
  // some of the answer.
  providers::Decoded<bool> feed(std::string_view bytes, std::string& out);
  // At the end of the body. Fails if the answer was cut off.
  providers::Decoded<void> finish(std::string& out);

  [[nodiscard]] bool has_output() const { return has_output_; }
  // A stream came where none was asked for, or the reverse. Only translation can mend that.
  [[nodiscard]] bool has_wrong_form() const { return has_wrong_form_; }
  [[nodiscard]] const ReplyNotes& notes() const { return notes_; }

  // After a success: the whole body, or the stream's last events.
  std::string closing(const Totals& totals);
  // The same, but in a Responses stream the response that its last event holds.
  virtual std::string whole(const Totals& totals);
  // Ends a stream with an error event: the provider's own if `may_quote`, and it tells nothing of
  // the operator's account.
  virtual std::string failure(const Error& error, const Totals& totals, bool may_quote) = 0;

 protected:
  enum class Part : std::uint8_t {
    kFiller,  // Nothing of the answer: an opening event, a ping, or one that is not known.
    kOutput,
    kEnding,
    kOmitted,
  };

  ForwardedReply(const NativeRequest& request, const router::Model& model);

  // It may rewrite the event.
  virtual providers::Decoded<Part> read_event(JsonView data, RawEvent& event) = 0;
  virtual providers::Decoded<void> read_whole(JsonView body) = 0;
  virtual providers::Decoded<void> check_end() = 0;
  virtual std::string close_stream(const Totals& totals) = 0;
  virtual void add_totals(JsonView holder, const Totals& totals, JsonEdits& edits) const;

  void count_output(JsonView piece);
  // Classifies an error in the reply, and keeps its event for failure().
  providers::ProviderFault fault_in(JsonView data, const RawEvent& event = {});
  // The provider's error event with the totals. Empty if there is none that may be shown.
  std::string quoted_error(const Totals& totals);
  // Indexes a text that was read before. The view lasts until the next call.
  JsonView reread(std::string_view data);
  std::string with_totals(std::string_view data, const Totals& totals);
  // The events that were held for the charge, with the totals in the one at `carrier`.
  std::string ending_with_totals(std::size_t carrier, const Totals& totals);

  const NativeRequest& request_;
  const router::Model& model_;
  ReplyNotes notes_;
  std::vector<RawEvent> ending_;  // The first event of Part::kEnding, and all after it.

 private:
  enum class Form : std::uint8_t { kUnknown, kStream, kWhole };

  providers::Decoded<bool> pass_events(std::string& out);
  providers::Decoded<Part> classify(RawEvent& event);

  Form form_ = Form::kUnknown;
  EventFramer framer_;
  RawEvent event_;
  JsonIndex index_;
  std::string indexed_;
  std::string body_;  // Of a reply that is no stream, or the events before the first output.
  std::optional<RawEvent> error_event_;
  bool last_event_was_read_ = true;
  bool has_output_ = false;
  bool has_wrong_form_ = false;
};

// The body of a refusal, if the client may see it: it is in the dialect's shape, and names no
// account of the operator's.
std::optional<std::string> shown_refusal(std::string body);

// One for each dialect.
std::unique_ptr<ForwardedReply> make_forwarded_chat(const NativeRequest& request,
                                                    const router::Model& model);
std::unique_ptr<ForwardedReply> make_forwarded_messages(const NativeRequest& request,
                                                        const router::Model& model);
std::unique_ptr<ForwardedReply> make_forwarded_responses(const NativeRequest& request,
                                                         const router::Model& model);

// A small part of a reply, such as its usage, for the readers that translation uses too.
Json tree_of(JsonView value);

}  // namespace sandgate::forwarding
