// Previews of documents and workbooks. The files are untrusted, so the sandbox converts them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/caller.h"
#include "common/json.h"
#include "common/result.h"
#include "gateway/execution/code_runner.h"

namespace sandgate::web {

struct ConversionRequest {
  Caller caller;
  std::string_view ending;  // Of the file's name, in lower case and without the dot.
  std::string_view content;
  std::string request_id;
  std::function<Status(std::int64_t)> hold_memory;
  std::function<bool()> should_stop;
};

// One execution, which is charged like any other and gets neither secrets nor a workspace. Returns
// {cost, page_count, pages: [{text, image}]} or {cost, sheets: [{name, rows}]}. Secrets are masked,
// and a page that shows one has no image.
Result<Json> convert_for_preview(execution::CodeRunner& runner, const ConversionRequest& request);

}  // namespace sandgate::web
