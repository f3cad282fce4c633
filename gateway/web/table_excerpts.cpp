#include "gateway/web/table_excerpts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/config.h"
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/web/scripts.h"

namespace sandgate::web {
namespace {

constexpr Millis kTimeout = 30 * kSecond;
constexpr std::size_t kMaxLineBytes = 4 * kKiB;
constexpr std::size_t kMaxExcerptBytes = 128 * kKiB;
constexpr std::string_view kRowIndent = "  ";

constexpr std::array<std::string_view, 7> kTableEndings{".csv",  ".tsv",  ".tab", ".txt",
                                                        ".xlsx", ".xlsm", ".xls"};

// The workspace leaves the search path, because it may hold its own csv.py.
constexpr const char* kProgram = R"(import sys
sys.path[:] = [folder for folder in sys.path if folder not in ("", ".", "/workspace")]
import json
script = {{"__name__": "describe_tables"}}
exec(bytes.fromhex("{}"), script)
script["main"](**json.loads(bytes.fromhex("{}")))
)";

std::string program_for(const ExcerptRequest& request) {
  const Json arguments = Json::object(
      {{"paths", Json::strings(request.paths)}, {"hide_values", request.detail == Detail::kForms}});
  return fmt::format(kProgram, script_in_hex("describe_tables.py"), to_hex(arguments.dump()));
}

// Cuts long lines. The output that it gets is masked already, so no cut can split a secret.
class LineCollector {
 public:
  explicit LineCollector(Excerpts& excerpts) : excerpts_(&excerpts) {}

  void add(std::string_view text) {
    for (const char byte : text) {
      if (byte == '\n') {
        end_line();
      } else if (line_.size() <= kMaxLineBytes) {
        line_ += byte;
      }
    }
  }

 private:
  void end_line() {
    if (line_.size() > kMaxLineBytes) {
      line_ = fmt::format("{} [the rest is cut off]", utf8_head(line_, kMaxLineBytes));
    }
    bytes_ += line_.size() + 1;
    if (bytes_ <= kMaxExcerptBytes) {
      excerpts_->lines.push_back(line_);
    } else {
      excerpts_->is_complete = false;
    }
    line_.clear();
  }

  Excerpts* excerpts_;
  std::string line_;
  std::size_t bytes_ = 0;
};

}  // namespace

bool may_be_table(std::string_view path) {
  const std::string name = to_lower(path);
  return std::ranges::any_of(kTableEndings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

Result<Excerpts> read_excerpts(execution::CodeRunner& runner, const ExcerptRequest& request) {
  Excerpts excerpts;
  LineCollector collector(excerpts);
  const auto on_output = [&](execution::OutputStream stream, std::string_view text) {
    if (stream == execution::OutputStream::kStdout) {
      collector.add(text);
    }
  };
  const execution::ExecutionRequest execution{.language = "python",
                                              .code = program_for(request),
                                              .workspace = request.workspace,
                                              .timeout = kTimeout,
                                              .request_id = request.request_id,
                                              .with_secrets = false};
  const execution::ExecutionObserver observer{.on_output = on_output,
                                              .should_stop = request.should_stop};
  TRY(const execution::ExecutionResult result, runner.run(request.caller, execution, observer));
  excerpts.is_complete = excerpts.is_complete && result.status == execution::ExecutionStatus::kOk;
  excerpts.cost = result.cost;
  return excerpts;
}

std::vector<std::string> labelled_rows(const Excerpts& excerpts, const std::string& path) {
  std::vector<std::string> rows;
  for (const std::string& line : excerpts.lines) {
    if (line.starts_with(kRowIndent)) {
      rows.push_back(fmt::format("{} {}", Json(path).dump(), line.substr(kRowIndent.size())));
    }
  }
  return rows;
}

}  // namespace sandgate::web
