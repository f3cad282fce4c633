// Tells a run's listener one answer, though the run may take several rounds of the model.
#pragma once

#include <map>

#include "gateway/chat/request.h"
#include "gateway/pipeline/events.h"
#include "gateway/pipeline/paid_call.h"

namespace sandgate::pipeline {

class Narrator : public AnswerListener {
 public:
  // It adds what the listener gets to `outcome`, and reads the route from there.
  Narrator(const chat::Request& request, Millis keep_alive, Listener& listener, Outcome& outcome);

  void on_begin(Started started) override;
  void on_delta(chat::Delta delta) override;
  // Also sends a keep-alive when one is due.
  bool should_stop() override;

  // The first choice of the round that just ended, as the model gave it.
  chat::Choice take_round(bool has_succeeded);
  void tell(Event event);
  // Something went to the client by another way, so no keep-alive is due.
  void note_sign_of_life() { last_told_ = steady_ms(); }
  // Adds the gateway's own words to the answer.
  void say(std::string text);
  void finish(const chat::Finish& first_choice);

  [[nodiscard]] bool has_started() const { return events_ > 0; }

 private:
  // For the agent loop. False for what the client must not see; it may rewrite the rest.
  bool filter(chat::Delta& delta);
  void pass_on(chat::Delta delta);

  const chat::Request& request_;
  Millis keep_alive_;
  Listener& listener_;
  Outcome& outcome_;
  std::int64_t events_ = 0;
  Millis last_told_ = steady_ms();
  bool has_text_ = false;
  int client_calls_ = 0;

  struct Round {
    chat::Choice answer;
    std::map<int, int> client_index_of_call;
    bool has_text = false;
    bool last_part_is_hidden = false;
    std::string withheld_text;
  };
  Round round_;
};

}  // namespace sandgate::pipeline
