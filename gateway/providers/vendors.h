// The vendors that the gateway knows. All that is particular to one is in the folder of its name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gateway/providers/adapter.h"

namespace sandgate::providers {

class Cloud;

// A header that the operator may have to set, such as the workspace that a key acts in.
struct HeaderSetting {
  std::string header;
  std::string key;       // In [providers.NAME].
  std::string variable;  // In the environment, which wins.
};

struct Vendor {
  // False for a compatible server, whose name, address and keys all come from the config file.
  [[nodiscard]] bool is_built_in() const { return !name.empty(); }

  std::string name;  // As in a model's id and in [providers.NAME].
  const Adapter& adapter;
  std::string base_url;
  std::string base_url_variable;  // The environment variable that replaces `base_url`.
  std::string key_variable;
  std::string key_header_start = "Authorization: Bearer ";  // The key completes the header.
  std::vector<HeaderSetting> header_settings;
  // A free call that tests a key: a GET that succeeds, or a POST that is then refused as invalid.
  WireRequest probe;
};

// In the order in which the operator sees them.
const std::vector<const Vendor*>& built_in_vendors();

// A provider whose name is no built-in vendor's is a compatible server.
const Vendor& vendor_of(std::string_view provider);

// The vendor that made a model which a cloud serves.
const Vendor& maker_of(const router::Model& model);

}  // namespace sandgate::providers
