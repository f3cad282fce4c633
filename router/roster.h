// The routing table applied to one state of the catalogue, so that a request looks nothing up.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "router/evidence/priors.h"
#include "router/model.h"
#include "router/routing_table.h"

namespace sandgate::router {

struct Candidate {
  ModelPtr model;
  Tier tier = Tier::kLight;  // The highest that the table gives it; else a guess from its price.
  std::string family;        // Empty if the table does not name the model.
  std::size_t provider = 0;  // Its place in Roster::providers().

  const Candidate* original = nullptr;  // The maker's own row of this model, which may be this one.
  // These two are set in an original.
  std::vector<const Candidate*> ways;  // Itself, and then the same model at other providers.
  Prior prior;

  [[nodiscard]] bool has_evidence() const { return prior.basis != Basis::kGuessed; }
};

// Candidates by tier, each tier in order of preference.
using Lineup = std::array<std::vector<const Candidate*>, kTierCount>;

class Roster {
 public:
  Roster(RoutingTable table, const Catalogue& catalogue);
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  [[nodiscard]] const RoutingTable& table() const { return table_; }
  [[nodiscard]] const Lineup& for_task(Task task) const {
    return tasks_.at(static_cast<std::size_t>(task));
  }
  [[nodiscard]] const Lineup& for_media() const { return media_; }
  [[nodiscard]] const Lineup& for_long_context() const { return long_context_; }
  // The last resort: the table's models, and then the newest of the others.
  [[nodiscard]] const Lineup& everyone() const { return everyone_; }
  // Each model once. Of two with the same results, the newer comes first.
  [[nodiscard]] const std::vector<const Candidate*>& originals() const { return originals_; }

  // Null if the catalogue has no such chat model.
  [[nodiscard]] const Candidate* find(std::string_view id) const;
  [[nodiscard]] const std::vector<std::string>& providers() const { return providers_; }

 private:
  void add(const ModelPtr& model);
  // The model and its OpenRouter equivalent, as far as they exist.
  std::vector<Candidate*> ways_to(const std::string& id);
  void assign(const std::string& name, const Family& family);
  Lineup line_up(const FamilyOrder& order);
  void line_up_everyone();
  void attach_evidence();

  RoutingTable table_;
  std::map<std::string, Candidate, std::less<>> candidates_;
  std::vector<std::string> providers_;
  std::array<Lineup, kTaskCount> tasks_;
  Lineup media_;
  Lineup long_context_;
  Lineup everyone_;
  std::vector<const Candidate*> originals_;
};

}  // namespace sandgate::router
