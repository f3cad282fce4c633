#include "gateway/providers/vendors.h"

// To register a vendor, add a line here. Its folder defines the function that the line names.
// clang-format off
#define FOR_EACH_VENDOR(VENDOR) \
  VENDOR(openai_vendor)         \
  VENDOR(anthropic_vendor)      \
  VENDOR(gemini_vendor)         \
  VENDOR(deepseek_vendor)       \
  VENDOR(openrouter_vendor)
// clang-format on

namespace sandgate::providers {

#define DECLARE(function) const Vendor& function();
FOR_EACH_VENDOR(DECLARE)

const Vendor& compatible_vendor();

const std::vector<const Vendor*>& built_in_vendors() {
#define LIST(function) &(function)(),
  static const std::vector<const Vendor*> vendors{FOR_EACH_VENDOR(LIST)};
  return vendors;
}

const Vendor& vendor_of(std::string_view provider) {
  for (const Vendor* vendor : built_in_vendors()) {
    if (vendor->name == provider) {
      return *vendor;
    }
  }
  return compatible_vendor();
}

const Vendor& maker_of(const router::Model& model) {
  if (model.family == "claude") {
    return anthropic_vendor();
  }
  return model.family == "gemini" ? gemini_vendor() : openai_vendor();
}

}  // namespace sandgate::providers
