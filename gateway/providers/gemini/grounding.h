// Reads what a Gemini reply shows of its searches and fetches. It shows them as parts where the
// request also has functions, and otherwise only in metadata that comes with the last chunk.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "gateway/providers/decoding/answer_writer.h"

namespace sandgate::providers {

class Grounding {
 public:
  // False for a part of another kind.
  bool read_part(const Json& part, AnswerWriter& answer);
  // Of a candidate: the uses that no part has shown.
  void read_uses(const Json& candidate, AnswerWriter& answer);
  static void read_citations(const Json& candidate, AnswerWriter& answer);

  // Google bills each different query.
  [[nodiscard]] std::int64_t searches() const { return std::ssize(queries_); }
  [[nodiscard]] std::int64_t fetches() const { return fetches_; }

 private:
  std::vector<std::string> new_queries(const Json& queries);

  std::set<std::string> queries_;
  std::int64_t fetches_ = 0;
};

}  // namespace sandgate::providers
