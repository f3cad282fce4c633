// The gateway's end of the talk with one runner: cells go in, and lines of JSON come back.
// docs/sandbox.md describes the frames. Code can forge all that comes back, so none of it may
// decide about a limit.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/fd.h"
#include "common/json.h"
#include "executor/session.h"

namespace sandgate::executor {

// What a runner reads for a sandbox's only cell, after which it exits.
Json last_cell_frame(const Cell& cell, bool has_packages);

class Interpreter {
 public:
  Interpreter(Fd socket, Fd exit) : socket_(std::move(socket)), exit_(std::move(exit)) {}

  // Each of these only queues its frame for send_more().
  void queue_last(const Json& frame);
  void queue_cell(const Cell& cell, bool has_packages);

  // None of the following blocks.
  void send_more();
  // The frames that have come whole. One that is too long is null.
  std::vector<Json> receive();
  [[nodiscard]] bool has_exited() const;
  // Nothing if the runner's parent died first.
  std::optional<int> read_exit_code();

  [[nodiscard]] bool has_unsent() const { return !unsent_.empty(); }
  [[nodiscard]] int socket() const { return socket_.get(); }  // -1 once the runner has closed it.
  [[nodiscard]] int exit_pipe() const { return exit_.get(); }

 private:
  // What changed since the last cell. Null stands for a variable that is gone.
  Json environment_changes(const Environment& wanted);

  Fd socket_;
  Fd exit_;
  std::string unsent_;
  bool is_last_ = false;
  std::string line_;
  bool is_line_too_long_ = false;
  std::map<std::string, std::string> environment_;
};

}  // namespace sandgate::executor
