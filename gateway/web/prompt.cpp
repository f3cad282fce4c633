#include "gateway/web/prompt.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/execution/mime.h"
#include "gateway/web/table_excerpts.h"

namespace sandgate::web {
namespace {

constexpr const char* kPrivacyNote =
    "The user keeps their data in the sandbox. You will not see cell values, output, charts or "
    "error messages: only whether your code ran, and exception types with line numbers. The user "
    "sees all of it, so have the code print or save the finished answer. They can share an output "
    "with you afterwards. Never guess at values.";
constexpr const char* kFormsNote =
    "Below is only the form of each row: `text` stands for any text and `#` for digits. Refer to "
    "columns by position. If you need their names, the user can share rows with you.";

constexpr std::size_t kMaxMediaBytes = 5 * kMiB;  // The lowest limit among the providers.
constexpr std::size_t kMaxMediaBytesPerTurn = 15 * kMiB;
constexpr std::size_t kMaxInlineTextBytes = 256 * kKiB;

std::optional<chat::Media::Kind> media_kind(const execution::FileInfo& file) {
  if (execution::is_plain_image(file.mime)) {
    return chat::Media::Kind::kImage;
  }
  if (file.mime == "application/pdf") {
    return chat::Media::Kind::kDocument;
  }
  return std::nullopt;
}

class Briefer {
 public:
  Briefer(execution::CodeRunner& runner, const BriefingRequest& request)
      : runner_(&runner), request_(&request), prompt_(&request.prompt) {}

  Briefing brief() && {
    if (prompt_->keep_data_in_sandbox) {
      add_line(kPrivacyNote);
    }
    std::vector<std::string> tables;
    for (const execution::FileInfo& file : prompt_->attachments) {
      add_line(attachment_line(file));
      if (prompt_->run_code && may_be_table(file.path)) {
        tables.push_back(file.path);
      } else if (!prompt_->keep_data_in_sandbox) {
        add_content(file);
      } else {
        note_unread(file);
      }
    }
    if (!tables.empty()) {
      describe(tables);
    }
    if (!prompt_->approved_lines.empty()) {
      add_line("\nThe user chose to share these rows with you:");
      add_line(join(prompt_->approved_lines, "\n"));
    }
    if (!prompt_->released_output.empty()) {
      add_line("\nThe user chose to share this output of your code. Use it to answer them:");
      add_line(prompt_->released_output);
    }
    return std::move(briefing_);
  }

 private:
  void add_line(std::string_view line) {
    briefing_.text += line;
    briefing_.text += '\n';
  }

  void note_unread(const execution::FileInfo& file) {
    if (!prompt_->run_code) {
      briefing_.unread.push_back(file.path);
    }
  }

  Result<std::string> read(const execution::FileInfo& file, std::size_t max_bytes) {
    return runner_->read_file(request_->caller, prompt_->workspace, file.path, max_bytes);
  }

  void add_content(const execution::FileInfo& file) {
    if (const auto kind = media_kind(file)) {
      add_media(file, *kind);
    } else if (!prompt_->run_code) {
      add_text(file);
    }
  }

  void add_media(const execution::FileInfo& file, chat::Media::Kind kind) {
    const auto bytes = read(file, std::min(kMaxMediaBytes, kMaxMediaBytesPerTurn - media_bytes_));
    if (!bytes) {
      add_line("It is not shown here: " + bytes.error().message);
      note_unread(file);
      return;
    }
    media_bytes_ += bytes->size();
    briefing_.media.push_back(
        {.kind = kind, .mime = file.mime, .base64 = to_base64(*bytes), .filename = file.path});
  }

  void add_text(const execution::FileInfo& file) {
    const auto bytes = read(file, kMaxInlineTextBytes);
    if (!bytes || !is_valid_utf8(*bytes) || bytes->contains('\0')) {
      add_line("It is large or not UTF-8 text, so it can only be read with code execution on.");
      note_unread(file);
    } else if (const auto masked = runner_->mask_secrets(request_->caller, *bytes)) {
      add_line(fmt::format("<file>\n{}\n</file>", *masked));
    } else {
      add_line("It is not shown here: " + masked.error().message);
    }
  }

  void describe(const std::vector<std::string>& paths) {
    const Detail detail = prompt_->keep_data_in_sandbox ? Detail::kForms : Detail::kValues;
    if (detail == Detail::kForms) {
      add_line(kFormsNote);
    }
    const auto excerpts = read_excerpts(*runner_, {.caller = request_->caller,
                                                   .workspace = prompt_->workspace,
                                                   .paths = paths,
                                                   .detail = detail,
                                                   .request_id = request_->request_id,
                                                   .should_stop = request_->should_stop});
    if (excerpts) {
      briefing_.cost = excerpts->cost;
      add_line(join(excerpts->lines, "\n"));
    }
    if (!excerpts || !excerpts->is_complete) {
      add_line("Not every table could be shown here.");
    }
  }

  execution::CodeRunner* runner_;
  const BriefingRequest* request_;
  const Prompt* prompt_;
  Briefing briefing_;
  std::size_t media_bytes_ = 0;
};

}  // namespace

Json to_json(const Prompt& prompt) {
  Json attachments = Json::array();
  for (const execution::FileInfo& file : prompt.attachments) {
    attachments.push(execution::to_json(file));
  }
  return Json::object({{"text", prompt.text},
                       {"model", prompt.model},
                       {"workspace", prompt.workspace},
                       {"attachments", std::move(attachments)},
                       {"run_code", prompt.run_code},
                       {"keep_data_in_sandbox", prompt.keep_data_in_sandbox},
                       {"approved_lines", Json::strings(prompt.approved_lines)},
                       {"released_output", prompt.released_output},
                       {"web_search", prompt.web_search},
                       {"tool_servers", Json::strings(prompt.tool_servers)}});
}

Prompt prompt_from_stored(const Json& stored) {
  Prompt prompt{.text = stored["text"].as_string(),
                .model = stored["model"].as_string(),
                .workspace = stored["workspace"].as_string(),
                .run_code = stored["run_code"].as_bool(),
                .keep_data_in_sandbox = stored["keep_data_in_sandbox"].as_bool()};
  for (const Json& file : stored["attachments"].items()) {
    prompt.attachments.push_back({.path = file["path"].as_string(),
                                  .size = file["size"].as_int(),
                                  .mime = file["mime"].as_string()});
  }
  for (const Json& line : stored["approved_lines"].items()) {
    prompt.approved_lines.push_back(line.as_string());
  }
  return prompt;
}

bool predates_approval(const Json& stored) { return !stored.has("approved_lines"); }

std::string attachment_line(const execution::FileInfo& file) {
  return "Attached file: " + Json(file.path).dump();
}

Briefing brief_on_attachments(execution::CodeRunner& runner, const BriefingRequest& request) {
  return Briefer(runner, request).brief();
}

chat::Message user_message(const Prompt& prompt, const Briefing& briefing) {
  chat::Message message{.role = chat::Role::kUser};
  for (const chat::Media& media : briefing.media) {
    message.parts.push_back({.content = media});
  }
  const bool has_both = !prompt.text.empty() && !briefing.text.empty();
  message.parts.push_back(
      {.content = chat::Text{prompt.text + (has_both ? "\n\n" : "") + briefing.text}});
  return message;
}

}  // namespace sandgate::web
