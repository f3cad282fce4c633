// People to invite, from a pasted list or a spreadsheet.
#pragma once

#include <vector>

#include "credits/accounts.h"

namespace sandgate::credits {

constexpr std::size_t kMostListedPeople = 1000;

struct ListedPerson {
  std::int64_t line = 0;
  std::string name;
  bool is_manager = false;
  std::optional<NanoCredits> cap;
  std::string period;  // Empty if the list does not say.
};

// Each person once. An error lists the faulty lines.
Result<std::vector<ListedPerson>> read_people_list(std::string_view bytes);

}  // namespace sandgate::credits
