// Turns what the pipeline tells of a run into the events of a live answer, and puts the tool calls
// that need it to the person.
#pragma once

#include "gateway/web/run.h"

namespace sandgate::web {

class AnswerEvents final : public pipeline::Listener, public pipeline::Watcher {
 public:
  // All must outlive it.
  AnswerEvents(ConversationStore& store, KeptFiles& kept, const AnswerJob& job, LiveAnswer& answer)
      : store_(store), kept_(kept), job_(job), answer_(answer) {}

  void on_event(const pipeline::Event& event) override;
  bool should_stop() override;
  void on_attempt(const pipeline::RouteInfo& route) override;
  bool allows(const pipeline::RemoteCall& call) override;
  void on_remote_result(const pipeline::RemoteCall& call) override;

  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  void on_delta(const chat::Delta& delta);
  void on_execution(const pipeline::ExecutionFinished& execution);
  void add_source(const std::string& url, const std::string& title);
  void note_cost();
  std::string_view wait_for_decision(const std::string& call_id);

  ConversationStore& store_;
  KeptFiles& kept_;
  const AnswerJob& job_;
  LiveAnswer& answer_;
  KeepingAllowance allowance_;
  Json attempts_ = Json::array();
  Json sources_ = Json::array();
  NanoCredits noted_cost_ = 0;
  bool has_started_ = false;
  bool has_citations_ = false;
};

}  // namespace sandgate::web
