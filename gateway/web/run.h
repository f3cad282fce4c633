// One turn's way from prompt to answer. It knows nothing of connections.
#pragma once

#include "common/request_notes.h"
#include "credits/billing.h"
#include "executor/workspace/workspaces.h"
#include "gateway/pipeline/pipeline.h"
#include "gateway/pipeline/tool_servers/tool_servers.h"
#include "gateway/web/kept_files.h"
#include "gateway/web/live_answer.h"
#include "gateway/web/prompt.h"
#include "router/learning/learning.h"

namespace sandgate::web {

// What an answer is made with. All must outlive it.
struct AnswerParts {
  pipeline::Pipeline& pipeline;
  execution::CodeRunner& code;
  credits::Billing& billing;
  executor::Workspaces& workspaces;
  RequestSink& request_log;
  router::Learning& learning;
  pipeline::ToolServers& tool_servers;
};

struct AnswerJob {
  Caller caller;
  Conversation conversation;
  Turn turn;
  Prompt prompt;
  std::vector<Turn> history;
  std::string instructions;
  std::vector<chat::ToolServerChoice> tools;
  std::string request_id;
  NanoCredits max_cost = 0;
};

// Blocks until the answer is complete, charged and stored, and then finishes `answer`.
void carry_out(const AnswerParts& parts, ConversationStore& store, KeptFiles& kept, AnswerJob job,
               LiveAnswer& answer);

}  // namespace sandgate::web
