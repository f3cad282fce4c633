#include "gateway/pipeline/allowed_models.h"

namespace sandgate::pipeline {

AllowedModels::AllowedModels(const std::vector<std::string>& entries,
                             const router::Catalogue& catalogue,
                             const router::IsConfigured& is_configured) {
  for (const std::string& entry : entries) {
    patterns_.push_back(entry);
    if (entry.ends_with('*')) {
      continue;
    }
    if (const auto model = catalogue.resolve(entry, is_configured)) {
      patterns_.back() = (*model)->id;
      for (const router::ModelPtr& other : catalogue.at_clouds(entry, **model, is_configured)) {
        patterns_.push_back(other->id);
      }
    }
  }
}

bool AllowedModels::contains(std::string_view model_id) const {
  for (const std::string_view pattern : patterns_) {
    const bool is_prefix = pattern.ends_with('*');
    if (is_prefix ? model_id.starts_with(pattern.substr(0, pattern.size() - 1))
                  : model_id == pattern) {
      return true;
    }
  }
  return patterns_.empty();
}

}  // namespace sandgate::pipeline
