// Claude refuses a whole request if one tool has a parameter such as `filter[id]` or `$top`, which
// other models take. Such a parameter goes under another name, and its calls are named back.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

bool is_plain_parameter(std::string_view name);

class ParameterNames {
 public:
  ParameterNames(const chat::Request& request, const router::Model& model);

  [[nodiscard]] bool empty() const { return by_tool_.empty(); }
  // In the tools' schemas and examples, and in their earlier calls.
  void rename_in(chat::Request& request) const;
  // A call of a tool with a changed name comes in one piece, once it is complete.
  [[nodiscard]] std::unique_ptr<Decoder> restore_after(std::unique_ptr<Decoder> decoder) &&;

 private:
  using Names = std::map<std::string, std::string, std::less<>>;
  class Restorer;

  std::map<std::string, Names, std::less<>> by_tool_;  // From the client's name to the one sent.
};

}  // namespace sandgate::providers
