// Which hosts sandboxed code may reach. Nothing here touches the network.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace sandgate::executor {

constexpr std::uint16_t kHttpPort = 80;
constexpr std::uint16_t kHttpsPort = 443;

struct Destination {
  std::string host;  // A name in lower case, or an address in its one canonical form.
  bool is_address = false;
  std::uint16_t port = 0;

  [[nodiscard]] std::string text() const;  // "host:port", without a port of 0.
};

// "api.example.com", "*.example.com", "10.0.0.5:8080" or "[fd00::5]". With no port, 80 and 443.
struct HostRule {
  Destination destination;
  bool for_subdomains = false;

  [[nodiscard]] std::string text() const;
};

// Code has the placeholder. The proxy puts the value in its place, in requests to these hosts.
struct BoundSecret {
  std::string name;
  std::string placeholder;
  std::string value;
  std::vector<HostRule> hosts;
};

struct EgressPolicy {
  std::vector<HostRule> rules;
  // The sandbox's own, narrower list. A host must then be in both.
  std::optional<std::vector<HostRule>> narrowed_to;
  std::vector<BoundSecret> secrets;
  bool trusts_names = false;  // A listed name may lead to a private address.
  std::string setting;        // Named in refusals.
};

struct Url {
  Destination destination;
  std::string path;
};

struct RequestHead {
  std::string method;
  std::string target;
  std::vector<std::string> hosts;
  std::string other_headers;  // Those that are passed on.
};

// Takes "host" or "host:port". It refuses a user name, a percent escape, a closing dot and any
// unusual spelling of an address. URL libraries accept or rewrite those, so none is used here.
Result<Destination> parse_destination(std::string_view authority, std::uint16_t default_port);
Result<HostRule> parse_host_rule(std::string_view text);
Result<std::vector<HostRule>> parse_host_rules(const std::vector<std::string>& texts);
std::vector<std::string> texts_of(const std::vector<HostRule>& rules);
Result<EgressPolicy> policy_of_account(const std::string& account_id,
                                       const std::vector<std::string>& hosts);
bool is_listed(const std::vector<HostRule>& rules, const Destination& wanted);
// An http or https URL. A user and password in it are dropped.
Result<Url> parse_url(std::string_view text);
// Takes the text of a request that comes before its first empty line.
Result<RequestHead> parse_head(std::string_view text);

// False for private and reserved addresses, and for text that is no address.
bool is_public_address(const std::string& address);

using Resolver = std::function<std::vector<std::string>(const std::string& name)>;

// The addresses to connect to. A name is resolved once, and only if it is listed. A refusal is
// kForbidden and names the host and the setting.
Result<std::vector<std::string>> admit(const EgressPolicy& policy, const Destination& destination,
                                       const Resolver& resolve);

// The size of the TLS record that `bytes` starts with; nothing while its header is incomplete.
std::optional<std::size_t> tls_record_size(std::string_view bytes);
// The one server name in a record that holds a whole ClientHello, in lower case.
std::optional<std::string> tls_server_name(std::string_view record);

}  // namespace sandgate::executor
