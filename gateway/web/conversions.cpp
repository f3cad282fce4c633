#include "gateway/web/conversions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "common/clock.h"
#include "common/config.h"
#include "common/crypto.h"
#include "common/pricing.h"
#include "executor/workspace/workspaces.h"
#include "gateway/web/scripts.h"

namespace sandgate::web {
namespace {

constexpr Millis kConversionTimeout = 60 * kSecond;
constexpr std::size_t kMaxConvertedBytes = 24 * kMiB;
constexpr std::size_t kMaxConvertedValues = 250'000;
// On their way to and from the sandbox, the bytes are encoded, framed and parsed.
constexpr std::int64_t kCopiesOfInput = 8;
constexpr std::int64_t kCopiesOfOutput = 4;
constexpr std::string_view kMaskStart = "[secret ";

constexpr auto kDocuments =
    std::to_array<std::string_view>({"pdf", "docx", "doc", "odt", "rtf", "pptx", "ppt", "odp"});
constexpr auto kWorkbooks = std::to_array<std::string_view>({"xlsx", "xlsm", "xls", "ods"});

constexpr const char* kConversionProgram = R"(script = {{"__name__": "convert_document"}}
exec(bytes.fromhex("{}"), script)
script["main"]("{}", "{}", "{}")
)";

Result<std::string> conversion_program(const ConversionRequest& request) {
  const bool is_document = std::ranges::find(kDocuments, request.ending) != kDocuments.end();
  if (!is_document && std::ranges::find(kWorkbooks, request.ending) == kWorkbooks.end()) {
    return fail(Code::kInvalid, "Files of this kind have no preview.", "no_preview");
  }
  return fmt::format(kConversionProgram, script_in_hex("convert_document.py"),
                     is_document ? "pages" : "sheets", request.ending, to_base64(request.content));
}

std::size_t count_masks(std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find(kMaskStart); at != std::string_view::npos;
       at = text.find(kMaskStart, at + 1)) {
    ++count;
  }
  return count;
}

// A picture cannot be masked. A secret that runs over the end of a line is recognised only in the
// text without line breaks.
Json without_secrets(const Json& page) {
  const std::size_t masks = count_masks(page["text"].as_string());
  if (count_masks(page["unbroken"].as_string()) > masks) {
    return Json::object({{"text", page["unbroken"]}, {"image", nullptr}});
  }
  return Json::object({{"text", page["text"]}, {"image", masks > 0 ? Json() : page["image"]}});
}

Json preview_of(const Json& printed) {
  if (printed.has("sheets")) {
    return Json::object({{"sheets", printed["sheets"]}});
  }
  Json pages = Json::array();
  for (const Json& page : printed["pages"].items()) {
    pages.push(without_secrets(page));
  }
  return Json::object({{"pages", std::move(pages)}, {"page_count", printed["page_count"]}});
}

Failure not_converted() {
  return fail(Code::kInvalid,
              "This file could not be converted. It may be damaged, locked or too complex, or the "
              "server may lack LibreOffice or poppler.",
              "not_converted");
}

}  // namespace

Result<Json> convert_for_preview(execution::CodeRunner& runner, const ConversionRequest& request) {
  TRY_OK(request.hold_memory(kCopiesOfInput * std::ssize(request.content)));
  // Nothing is written to the workspace, so it never comes to exist.
  execution::ExecutionRequest execution{.language = "python",
                                        .workspace = executor::new_temporary_workspace_name(),
                                        .timeout = kConversionTimeout,
                                        .request_id = request.request_id,
                                        .with_secrets = false};
  TRY(execution.code, conversion_program(request));

  std::string output;
  Status has_room;
  const auto on_output = [&](execution::OutputStream stream, std::string_view text) {
    if (stream != execution::OutputStream::kStdout || !has_room) {
      return;
    }
    has_room = output.size() + text.size() > kMaxConvertedBytes
                   ? Status(not_converted())
                   : request.hold_memory(kCopiesOfOutput * std::ssize(text));
    output += text;
  };
  const auto should_stop = [&] { return !has_room || request.should_stop(); };
  TRY(const execution::ExecutionResult result,
      runner.run(request.caller, execution, {.on_output = on_output, .should_stop = should_stop}));
  TRY_OK(has_room);
  const Result<Json> printed = Json::parse(output, kMaxConvertedValues);
  if (result.status != execution::ExecutionStatus::kOk || !printed) {
    return not_converted();
  }
  Json preview = preview_of(*printed);
  preview.set("cost", format_credits(result.cost));
  return preview;
}

}  // namespace sandgate::web
