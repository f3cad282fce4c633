// An execution as a client of a shell tool expects to see it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gateway/pipeline/events.h"

namespace sandgate::api {

// Code in another language than Bash is shown as the command that would run it.
std::string as_shell_command(const pipeline::ExecutionStarted& call);
// Never 0 for a run that failed, such as one whose files could not be saved.
int shown_exit_code(const execution::ExecutionResult& result);

// The reverse, for a history: the call of run_code that had this code.
chat::ShownRun shown_run(const std::string& id, std::string_view language, const std::string& code);
// Gives the output to the last run with this id, if there is one.
void add_shown_output(std::vector<chat::ShownRun>& runs, const std::string& id, const Json& output);

}  // namespace sandgate::api
