// The changes that the clouds want in a request that was written for the model's maker.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/config.h"
#include "gateway/providers/adapter.h"

namespace sandgate::providers {

// Sets members at the top of the body, and removes those whose value is null.
Status edit_body(WireRequest& request, std::initializer_list<JsonField> members);

// Removes the header with the version of Anthropic's API, and returns it for the body. Each cloud
// has a name of its own for the first version.
std::string take_api_version(WireRequest& request, std::string_view first_version);

// Bedrock and Vertex refuse a whole request for one of Anthropic's betas that they do not know.
class KnownBetas {
 public:
  // `usual` are those that the cloud takes beyond the ones that both take. The setting `betas` adds
  // to them.
  KnownBetas(std::span<const std::string_view> usual, const ConfigSection& table);

  // Removes the beta header, and returns the betas that the cloud takes. The others are named as
  // dropped.
  std::vector<std::string> take_from(WireRequest& request) const;

 private:
  std::vector<std::string> names_;
};

// "claude-haiku-4-5-20251001" has the date "20251001". The clouds want one for the models whose
// maker's id has one, also where the client used the id without it.
struct DatedName {
  std::string name;
  std::string date;  // May be empty.
};
DatedName dated_name(const router::Model& model);

}  // namespace sandgate::providers
