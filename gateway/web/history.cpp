#include "gateway/web/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"

namespace sandgate::web {
namespace {

using Messages = std::vector<chat::Message>;

// Never edit lightly: stored conversations go on with it, and providers cache by prefix.
constexpr const char* kSystemPrompt =
    "You are talking with a person in a web chat that renders Markdown, tables and LaTeX (between "
    "\\( \\) or $$ $$). Answer in their language. They may not be a programmer. If you can run "
    "code, they see each execution with its charts, and can download every file that it saves in "
    "the working directory, so do not repeat the code in your answer.";

bool kept_data_in_sandbox(const Turn& turn) {
  return turn.prompt["keep_data_in_sandbox"].as_bool();
}

// Whether all that the model saw and said in it may be sent again in a private turn.
bool holds_only_approved_text(const Turn& turn) {
  return kept_data_in_sandbox(turn) && !predates_approval(turn.prompt);
}

// Its message could not be sent, so it is no part of what the model has heard.
bool was_refused(const Turn& turn) { return turn.transcript == chat::to_stored({}); }

// One past the last turn that kept its data in the sandbox, or 0 if none did.
std::size_t end_of_private_turns(const std::vector<Turn>& history) {
  const auto last = std::find_if(history.rbegin(), history.rend(), kept_data_in_sandbox);
  return static_cast<std::size_t>(history.rend() - last);
}

void add_text(Messages& messages, chat::Role role, std::string text) {
  if (!text.empty()) {
    messages.push_back(chat::text_message(role, std::move(text)));
  }
}

std::string text_of_parts(const Turn& turn, std::string_view type) {
  std::vector<std::string> texts;
  for (const Json& part : turn.answer["parts"].items()) {
    if (part["type"].as_string() == type) {
      texts.push_back(part["text"].as_string());
    }
  }
  return join(texts, "\n\n");
}

// A turn whose server died has no transcript, but the answer was saved as it went.
Messages from_checkpoint(const Turn& turn) {
  const Prompt prompt = prompt_from_stored(turn.prompt);
  Briefing briefing{.text = text_of_parts(turn, "briefing")};
  if (briefing.text.empty()) {
    for (const execution::FileInfo& file : prompt.attachments) {
      briefing.text += attachment_line(file) + '\n';
    }
  }
  Messages messages{user_message(prompt, briefing)};
  add_text(messages, chat::Role::kAssistant, text_of_parts(turn, "text"));
  return messages;
}

// A model that is not offered run_code must not be shown calls to it.
Messages without_code_rounds(Messages transcript) {
  const auto calls_code = [](const chat::Message& message) {
    return !chat::tool_calls_of(message).empty();
  };
  const auto first_call = std::ranges::find_if(transcript, calls_code);
  std::vector<std::string> said;
  for (const chat::Message& message : std::span(first_call, transcript.end())) {
    std::string text = chat::text_of(message);
    if (message.role == chat::Role::kAssistant && !text.empty()) {
      said.push_back(std::move(text));
    }
  }
  transcript.erase(first_call, transcript.end());
  add_text(transcript, chat::Role::kAssistant, join(said, "\n\n"));
  return transcript;
}

Messages messages_of(const Turn& turn, const Prompt& next) {
  if (turn.transcript.is_null()) {
    return from_checkpoint(turn);
  }
  Messages transcript = chat::messages_from_stored(turn.transcript);
  if (!next.run_code) {
    return without_code_rounds(std::move(transcript));
  }
  return transcript;
}

// Null unless the turn began with a summary that was finished.
const Json* summary_in(const Turn& turn) {
  const Json::Array& parts = turn.answer["parts"].items();
  const auto found = std::find_if(parts.rbegin(), parts.rend(), [](const Json& part) {
    return part["type"].as_string() == "summary" && part.has("text");
  });
  return found == parts.rend() ? nullptr : &*found;
}

}  // namespace

Messages Recollection::messages(std::string_view instructions) const {
  Messages all{
      chat::text_message(chat::Role::kSystem, std::string(kSystemPrompt).append(instructions))};
  if (!summary.empty()) {
    add_text(all, chat::Role::kUser,
             "[A summary of the earlier part of this conversation. Its files and variables are "
             "still there.]\n" +
                 summary);
  }
  for (const OfTurn& turn : turns) {
    all.insert(all.end(), turn.messages.begin(), turn.messages.end());
  }
  return all;
}

void Recollection::summarise(std::size_t count, std::string text) {
  summary = std::move(text);
  turns.erase(turns.begin(), turns.begin() + static_cast<std::ptrdiff_t>(count));
  // Claude's thinking is valid only after the very history that it followed.
  for (OfTurn& turn : turns) {
    for (chat::Message& message : turn.messages) {
      std::erase_if(message.parts,
                    [](const chat::Part& part) { return part.as<chat::Reasoning>() != nullptr; });
    }
    std::erase_if(turn.messages, [](const chat::Message& each) { return each.parts.empty(); });
  }
}

Recollection recollect(const std::vector<Turn>& history, const Prompt& next) {
  const std::size_t cut_before =
      next.keep_data_in_sandbox ? history.size() : end_of_private_turns(history);
  Recollection past;
  for (std::size_t i = 0; i < history.size(); ++i) {
    const Turn& turn = history[i];
    const bool is_safe =
        next.keep_data_in_sandbox ? holds_only_approved_text(turn) : kept_data_in_sandbox(turn);
    Messages messages;
    if (i >= cut_before || is_safe) {
      messages = messages_of(turn, next);
      if (const Json* summary = summary_in(turn)) {
        const auto last = std::ranges::find(past.turns, (*summary)["through"].as_string(),
                                            &Recollection::OfTurn::turn_id);
        const auto count = last == past.turns.end() ? 0 : last - past.turns.begin() + 1;
        past.summarise(static_cast<std::size_t>(count), (*summary)["text"].as_string());
      }
    } else if (!was_refused(turn)) {
      add_text(messages, chat::Role::kUser, turn.prompt["text"].as_string());
    }
    past.turns.push_back({turn.id, std::move(messages)});
  }
  return past;
}

std::vector<std::string> typed_turns(const std::vector<Turn>& history, const Prompt& next) {
  std::vector<std::string> texts;
  texts.reserve(history.size() + 1);
  for (const Turn& turn : history) {
    texts.push_back(turn.prompt["text"].as_string());
  }
  texts.push_back(next.text);
  return texts;
}

std::vector<execution::FileInfo> attachments_to_describe(const std::vector<Turn>& history,
                                                         const Prompt& next) {
  std::vector<execution::FileInfo> files = next.attachments;
  if (!next.keep_data_in_sandbox) {
    return files;
  }
  const auto last_told = std::find_if(history.rbegin(), history.rend(), [](const Turn& turn) {
    return holds_only_approved_text(turn) && !was_refused(turn);
  });
  for (const Turn& turn : std::span(last_told.base(), history.end())) {
    const Prompt earlier = prompt_from_stored(turn.prompt);
    for (const execution::FileInfo& file : earlier.attachments) {
      if (std::ranges::find(files, file.path, &execution::FileInfo::path) == files.end()) {
        files.push_back(file);
      }
    }
  }
  return files;
}

std::string leave_out_media(std::span<chat::Message> messages) {
  std::string notes;
  for (chat::Message& message : messages) {
    for (chat::Part& part : message.parts) {
      if (const auto* media = part.as<chat::Media>()) {
        std::string note = fmt::format("{} is not shown here, so only code can read it.\n",
                                       Json(media->filename).dump());
        notes += note;
        part.content = chat::Text{std::move(note)};
      }
    }
  }
  return notes;
}

}  // namespace sandgate::web
