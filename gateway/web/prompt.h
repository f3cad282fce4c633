// What the user sent in one turn, and what a model is sent of it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gateway/chat/message.h"
#include "gateway/execution/code_runner.h"

namespace sandgate::web {

struct Prompt {
  std::string text;
  std::string model;
  std::string workspace;
  std::vector<execution::FileInfo> attachments;
  bool run_code = true;
  bool keep_data_in_sandbox = false;
  // Rows that the user saw and chose to send. In a private turn, no other text of a file is sent.
  std::vector<std::string> approved_lines;
  std::string released_output;  // Of an earlier run, which the user saw and chose to send.
  bool web_search = false;
  std::vector<std::string> tool_servers;
};

Json to_json(const Prompt& prompt);
Prompt prompt_from_stored(const Json& stored);
// Private turns of the first release sent what looked like column names, without asking.
bool predates_approval(const Json& stored);

// What the model learns of the attached files.
struct Briefing {
  std::string text;
  std::vector<chat::Media> media;
  std::vector<std::string> unread;  // Of these the model gets only the name, and cannot open them.
  NanoCredits cost = 0;             // Of looking into tables, which is an execution like any other.
};

struct BriefingRequest {
  Caller caller;
  Prompt prompt;
  std::string request_id;
  std::function<bool()> should_stop;
};

std::string attachment_line(const execution::FileInfo& file);

// A file that cannot be read or described is still named.
Briefing brief_on_attachments(execution::CodeRunner& runner, const BriefingRequest& request);

chat::Message user_message(const Prompt& prompt, const Briefing& briefing);

}  // namespace sandgate::web
