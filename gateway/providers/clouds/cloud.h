// A cloud that serves other vendors' models. The gateway writes a request as for the model's maker,
// and the cloud turns it into its own address, body and signature.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config.h"
#include "gateway/providers/clouds/sign_in.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {

// Thread-safe.
class Cloud {
 public:
  // Without `sign_in`, the cloud needs a key.
  Cloud(Vendor vendor, std::unique_ptr<SignIn> sign_in)
      : vendor_(std::move(vendor)), sign_in_(std::move(sign_in)) {}
  virtual ~Cloud() = default;

  // Its name, address and free call. The adapter to use is the maker's.
  [[nodiscard]] const Vendor& vendor() const { return vendor_; }
  [[nodiscard]] bool needs_key() const { return !sign_in_; }

  // False for a model that the operator has not deployed there.
  [[nodiscard]] virtual bool offers(const router::Model& /*model*/) const { return true; }
  // Names the betas that it leaves out in `dropped`. Fails for a route that the cloud lacks.
  [[nodiscard]] virtual Result<WireRequest> address(WireRequest request, const router::Model& model,
                                                    bool is_stream) const = 0;
  // The headers that prove who sends the request: with `key`, or else by signing in, which may
  // block. The error is kUnauthenticated if the sign-in was refused.
  Result<std::vector<std::string>> authorize(const WireRequest& request, std::string_view base_url,
                                             const std::string& key);
  // After the cloud has refused a grant that had not expired.
  void forget_grant();

  // Whether a stream comes in AWS's binary frames, and not as server-sent events.
  [[nodiscard]] virtual bool frames_streams() const { return false; }
  [[nodiscard]] virtual ProviderFault decode_error(int http_status, std::string_view body) const;

 private:
  [[nodiscard]] virtual std::vector<std::string> key_headers(const std::string& key) const;
  [[nodiscard]] virtual std::vector<std::string> grant_headers(const Grant& grant,
                                                               const WireRequest& request,
                                                               std::string_view base_url) const;

  Vendor vendor_;
  std::unique_ptr<SignIn> sign_in_;
};

// Null unless the table [providers.NAME] is a cloud's and says where the operator's place in it is.
// Faults go to the config.
std::shared_ptr<Cloud> read_cloud(std::string_view name, const ConfigSection& table);

// For the clouds' own files.

std::shared_ptr<Cloud> read_azure(const ConfigSection& table);
std::shared_ptr<Cloud> read_bedrock(const ConfigSection& table);
std::shared_ptr<Cloud> read_vertex(const ConfigSection& table);

// A region or a project, which goes into a host name or a path as it is.
std::string read_place(const ConfigSection& table, std::string_view key, std::string fallback = {});
// Whether the operator asks for the identity that the cloud has given this machine.
bool uses_machine_identity(const ConfigSection& table);

// What the operator says that the cloud calls some models.
class ModelNames {
 public:
  ModelNames(const ConfigSection& table, std::string_view key);

  [[nodiscard]] bool empty() const { return names_.size() == 0; }
  [[nodiscard]] std::optional<std::string> find(const router::Model& model) const;

 private:
  Json names_;
};

Failure route_not_served(const router::Model& model);

}  // namespace sandgate::providers
