// Hands a provider's reply on to the client: a whole body once it is charged, and events or audio
// as they come. A route derives from it to say what its calls can cost and what they used.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/http/exchange.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/pipeline/relayed_call.h"
#include "gateway/providers/decoding/event_splitter.h"

namespace sandgate::api {

class RelayedReply : private pipeline::RelayedWork {
 public:
  // Makes the call. Unless a stream has begun, nothing has been sent when it returns.
  pipeline::RelayOutcome call(pipeline::Pipeline& pipeline, pipeline::RelayOrder order);
  // Sends what is left of the reply, or its error.
  Status finish(const pipeline::RelayOutcome& outcome);
  Status serve(pipeline::Pipeline& pipeline, pipeline::RelayOrder order);

 protected:
  explicit RelayedReply(http::Exchange& exchange) : exchange_(exchange) {}

  // For each model that is tried.
  virtual Result<pipeline::PreparedCall> plan(const router::Model& model) = 0;
  // The provider's reply goes to one of these three, by its content type. Each refuses it unless a
  // route overrides it. An error that the provider reports under HTTP 200 never reaches them. Empty
  // bytes mark the end.
  virtual providers::Decoded<void> read_whole(Json& reply);
  virtual providers::Decoded<void> read_event(Json&& event);
  virtual providers::Decoded<void> read_bytes(std::string_view content_type,
                                              std::string_view bytes);
  // False where the provider's events reach the client in another form.
  [[nodiscard]] virtual bool wants_events() const { return true; }

  // An empty `name` is left out. An event that can end the answer is held back until another comes
  // or the charge is synced, and a stream without such an event was cut off.
  void pass_event(std::string name, Json event, bool can_end_answer);
  void pass_bytes(std::string_view content_type, std::string_view bytes);
  // For a body that is sent whole, and is not JSON.
  void keep_bytes(std::string_view bytes) { body_ += bytes; }
  [[nodiscard]] std::string_view kept_bytes() const { return body_; }
  void note_answer_is_complete() { is_complete_ = true; }

 private:
  enum class Form : std::uint8_t { kWhole, kEvents, kBytes };

  struct HeldEvent {
    std::string name;
    Json data;
  };

  Result<pipeline::PreparedCall> prepare(const router::Model& model) final;
  void on_head(const upstream::ReplyHead& head) final;
  providers::Decoded<bool> on_bytes(std::string_view bytes) final;
  providers::Decoded<void> on_end() final;
  [[nodiscard]] bool has_begun() const final { return has_begun_; }
  bool client_left() final;

  providers::Decoded<bool> read_events(std::vector<Json>& events);
  providers::Decoded<void> read_body();
  void open_events();
  void write_event(std::string_view name, const Json& data);
  void release_held_event();
  void end_events(const pipeline::RelayOutcome& outcome);

  http::Exchange& exchange_;
  Form form_ = Form::kWhole;  // Of the provider's reply.
  std::string content_type_;
  std::optional<providers::EventSplitter> splitter_;
  std::string body_;
  Json whole_;
  std::optional<HeldEvent> held_;
  bool is_complete_ = false;
  bool has_begun_ = false;
  bool sends_events_ = false;
  Millis last_write_ = steady_ms();
};

}  // namespace sandgate::api
