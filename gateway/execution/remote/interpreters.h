// The interpreters of one remote sandbox: a context for each language.
#pragma once

#include <array>

#include "gateway/execution/remote/box.h"
#include "gateway/execution/remote/events.h"

namespace sandgate::remote {

struct RemoteRun {
  executor::RunResult run;
  std::vector<Shown> shown;
  bool has_lost_variables = false;
};

class Interpreters {
 public:
  explicit Interpreters(const Box& box) : box_(box) {}

  // An error means that the code never ran. If the sandbox dies under it, that is a failed run.
  Result<RemoteRun> run(const executor::Cell& cell, const executor::RunObserver& observer,
                        std::int64_t max_output_bytes);

 private:
  struct Context {
    std::string id;
    std::int64_t count = 0;  // Of its runs, as the service last said.
  };

  Status provide(executor::Language language, Context& context) const;
  [[nodiscard]] Result<std::unique_ptr<Reply>> execute(const Context& context,
                                                       const executor::Cell& cell) const;
  [[nodiscard]] bool gives_way(const Context& context, const executor::Cell& cell) const;

  const Box& box_;
  std::array<Context, 3> contexts_;
};

}  // namespace sandgate::remote
