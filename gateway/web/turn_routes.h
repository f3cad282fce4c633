// The routes that send a message, follow its answer, and take the person's word on it.
#pragma once

#include "gateway/http/routes.h"
#include "gateway/web/projects.h"
#include "gateway/web/runs.h"

namespace sandgate::web {

class TurnRoutes {
 public:
  TurnRoutes(const AnswerParts& parts, ConversationStore& store, KeptFiles& kept,
             Projects& projects, Runs& runs, NanoCredits max_answer_cost)
      : parts_(parts),
        store_(&store),
        kept_(&kept),
        projects_(&projects),
        runs_(&runs),
        max_answer_cost_(max_answer_cost) {}

  // This object must outlive the routes.
  void add_routes(http::Routes& routes);

 private:
  Result<Prompt> read_prompt(const Caller& caller, const Json& body,
                             const Conversation& conversation);
  Result<std::vector<chat::ToolServerChoice>> tools_for(const Caller& caller, const Prompt& prompt);
  void tell_router(const Caller& caller, const Turn& turn, router::Verdict verdict);

  Status add_turn(http::Exchange& exchange, const Conversation& conversation);
  Status preview(http::Exchange& exchange, const Conversation& conversation);
  Status follow_turn(http::Exchange& exchange, const Conversation& conversation);
  Status rate(http::Exchange& exchange, const Conversation& conversation);
  Status decide(http::Exchange& exchange, const Conversation& conversation);
  Status stop(http::Exchange& exchange, const Conversation& conversation);

  AnswerParts parts_;
  ConversationStore* store_;
  KeptFiles* kept_;
  Projects* projects_;
  Runs* runs_;
  NanoCredits max_answer_cost_;
};

}  // namespace sandgate::web
