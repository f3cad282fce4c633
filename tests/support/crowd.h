// Makes writes meet, which on an idle database they rarely do.
#pragma once

#include <latch>
#include <thread>
#include <vector>

#include "common/database.h"
#include "tests/support/database.h"

namespace sandgate::test {

// Calls `act(index)` on `count` threads, all of which have started before any batched write can
// end.
template <typename Function>
void while_writer_is_busy(Database& database, std::size_t count, const Function& act) {
  std::latch started(static_cast<std::ptrdiff_t>(count));
  std::vector<std::jthread> threads(count);
  must(database.write_beside_others(
      [&](Transaction&) {
        for (std::size_t index = 0; index < count; ++index) {
          threads[index] = std::jthread([&, index] {
            started.count_down();
            act(index);
          });
        }
        started.wait();
        return Status();
      },
      Durability::kSynced));
}

}  // namespace sandgate::test
