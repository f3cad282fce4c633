#include "executor/egress/policy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/ip_address.h"
#include "common/text.h"
#include "common/url.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxNameLength = 253;
constexpr std::size_t kMaxLabelLength = 63;
constexpr std::size_t kMaxQuotedBytes = 100;
constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_";

// IANA's special-purpose ranges, with multicast and the reserved rest.
constexpr std::array kReservedRanges = {
    "0.0.0.0/8",        // This network
    "10.0.0.0/8",       // Private
    "100.64.0.0/10",    // Carrier-grade NAT
    "127.0.0.0/8",      // Loopback
    "169.254.0.0/16",   // Link-local, with cloud metadata services
    "172.16.0.0/12",    // Private
    "192.0.0.0/24",     // Protocol assignments
    "192.0.2.0/24",     // Documentation
    "192.88.99.0/24",   // 6to4 relays
    "192.168.0.0/16",   // Private
    "198.18.0.0/15",    // Benchmarks
    "198.51.100.0/24",  // Documentation
    "203.0.113.0/24",   // Documentation
    "224.0.0.0/3",      // Multicast and reserved
    "2001::/23",        // Teredo and other protocol assignments
    "2001:db8::/32",    // Documentation
    "2002::/16",        // 6to4
};
// No IPv6 address outside this range is public. That includes the mapped forms of IPv4.
constexpr std::string_view kGlobalIpv6Range = "2000::/3";

bool is_in_range(const IpAddress& address, std::string_view range) {
  const std::optional<IpNetwork> network = IpNetwork::parse(range);
  CHECK_INVARIANT(network.has_value());
  return network->contains(address);
}

// In a URL, an IPv6 address stands in brackets and an IPv4 address does not.
std::optional<IpAddress> address_in_host(std::string_view host) {
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const std::optional<IpAddress> address =
      IpAddress::parse(has_brackets ? host.substr(1, host.size() - 2) : host);
  const auto expected = has_brackets ? IpAddress::Family::kV6 : IpAddress::Family::kV4;
  return address && address->family() == expected ? address : std::nullopt;
}

bool is_host_name(std::string_view name) {
  const std::vector<std::string_view> labels = split(name, '.');
  const auto is_label = [](std::string_view label) {
    return !label.empty() && label.size() <= kMaxLabelLength &&
           label.find_first_not_of(kNameCharacters) == std::string_view::npos;
  };
  // Resolvers read a name whose last label is a number, such as "0x7f.1", as an address.
  return !name.empty() && name.size() <= kMaxNameLength &&
         std::all_of(labels.begin(), labels.end(), is_label) && labels.back().front() >= 'a';
}

bool matches(const HostRule& rule, const Destination& wanted) {
  const Destination& listed = rule.destination;
  const bool port_matches = listed.port == 0 ? wanted.port == kHttpPort || wanted.port == kHttpsPort
                                             : wanted.port == listed.port;
  const bool host_matches = rule.for_subdomains
                                ? !wanted.is_address && wanted.host.ends_with("." + listed.host)
                                : wanted.host == listed.host;
  return port_matches && host_matches;
}

Failure not_a_host(std::string_view text) {
  return fail(Code::kInvalid,
              fmt::format("\"{}\" is not a host such as api.example.com, *.example.com or "
                          "10.0.0.5:8080",
                          repair_utf8(utf8_head(text, kMaxQuotedBytes))));
}

// Reads TLS's big-endian fields. Past the end it gives zeros and stays failed.
class TlsReader {
 public:
  explicit TlsReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t count) {
    failed_ = failed_ || count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) {
      value = value << 8U | static_cast<unsigned char>(byte);
    }
    return value;
  }
  std::string_view sized(std::size_t width) { return take(number(width)); }
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

constexpr std::size_t kRecordHeaderBytes = 5;
constexpr std::size_t kHandshakeRecord = 22;
constexpr std::size_t kClientHello = 1;
constexpr std::size_t kVersionAndRandomBytes = 34;
constexpr std::size_t kServerNameExtension = 0;

std::optional<std::string> only_server_name_in(std::string_view extension) {
  TlsReader list(TlsReader(extension).sized(2));
  const bool has_host_name_type = list.number(1) == 0;
  const std::string_view name = list.sized(2);
  if (!has_host_name_type || list.failed() || !list.at_end()) {
    return std::nullopt;
  }
  return to_lower(name);
}

}  // namespace

std::string Destination::text() const {
  const std::string shown = host.contains(':') ? "[" + host + "]" : host;
  return port == 0 ? shown : fmt::format("{}:{}", shown, port);
}

std::string HostRule::text() const { return (for_subdomains ? "*." : "") + destination.text(); }

Result<Destination> parse_destination(std::string_view authority, std::uint16_t default_port) {
  Destination destination{.port = default_port};
  std::string host = to_lower(authority);
  if (const std::size_t colon = host.rfind(':'); colon != std::string::npos && host.back() != ']') {
    const std::int64_t port = parse_int(host.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) {
      return not_a_host(authority);
    }
    destination.port = static_cast<std::uint16_t>(port);
    host.resize(colon);
  }
  const std::optional<IpAddress> address = address_in_host(host);
  if (!address && !is_host_name(host)) {
    return not_a_host(authority);
  }
  destination.is_address = address.has_value();
  destination.host = address ? address->text() : host;
  return destination;
}

Result<HostRule> parse_host_rule(std::string_view text) {
  const bool for_subdomains = text.starts_with("*.");
  const Result<Destination> destination = parse_destination(text.substr(for_subdomains ? 2 : 0), 0);
  if (!destination || (for_subdomains && destination->is_address)) {
    return not_a_host(text);
  }
  return HostRule{.destination = *destination, .for_subdomains = for_subdomains};
}

Result<std::vector<HostRule>> parse_host_rules(const std::vector<std::string>& texts) {
  std::vector<HostRule> rules;
  for (const std::string& text : texts) {
    TRY(rules.emplace_back(), parse_host_rule(text));
  }
  return rules;
}

std::vector<std::string> texts_of(const std::vector<HostRule>& rules) {
  std::vector<std::string> texts(rules.size());
  std::ranges::transform(rules, texts.begin(), &HostRule::text);
  return texts;
}

Result<EgressPolicy> policy_of_account(const std::string& account_id,
                                       const std::vector<std::string>& hosts) {
  EgressPolicy policy{
      .setting = fmt::format(
          "the account's allowed hosts, which an admin sets with PUT /admin/accounts/{}/hosts",
          account_id)};
  TRY(policy.rules, parse_host_rules(hosts));
  return policy;
}

bool is_listed(const std::vector<HostRule>& rules, const Destination& wanted) {
  return std::ranges::any_of(rules, [&](const HostRule& rule) { return matches(rule, wanted); });
}

Result<Url> parse_url(std::string_view text) {
  const std::optional<UrlParts> parts = split_url(text);
  if (!parts || !is_web_url(text)) {
    return fail(Code::kInvalid, "the URL must start with http:// or https://");
  }
  Url url{.path = std::string(parts->path_and_query)};
  if (!url.path.starts_with('/')) {
    url.path.insert(0, "/");
  }
  const std::uint16_t default_port = parts->scheme == "https" ? kHttpsPort : kHttpPort;
  TRY(url.destination, parse_destination(parts->host_and_port, default_port));
  return url;
}

Result<RequestHead> parse_head(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) {
    line.remove_suffix(line.ends_with('\r') ? 1 : 0);
    if (line.empty() || line.contains('\r') || line.front() == ' ' || line.front() == '\t') {
      return fail(Code::kInvalid, "the request is not HTTP");
    }
  }
  const auto words = split(lines.empty() ? "" : lines.front(), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) {
    return fail(Code::kInvalid, "the request is not HTTP");
  }
  RequestHead head{.method = std::string(words[0]), .target = std::string(words[1])};
  for (std::size_t index = 1; index < lines.size(); ++index) {
    const std::size_t colon = lines[index].find(':');
    const std::string name = to_lower(trim(lines[index].substr(0, colon)));
    if (name == "host") {
      head.hosts.emplace_back(trim(lines[index].substr(colon + 1)));
    } else if (name != "connection" && !name.starts_with("proxy-")) {
      head.other_headers.append(lines[index]).append("\r\n");
    }
  }
  return head;
}

bool is_public_address(const std::string& address) {
  const std::optional<IpAddress> parsed = IpAddress::parse(address);
  if (!parsed) {
    return false;
  }
  if (parsed->family() == IpAddress::Family::kV6 && !is_in_range(*parsed, kGlobalIpv6Range)) {
    return false;
  }
  return std::ranges::none_of(kReservedRanges,
                              [&](std::string_view range) { return is_in_range(*parsed, range); });
}

Result<std::vector<std::string>> admit(const EgressPolicy& policy, const Destination& destination,
                                       const Resolver& resolve) {
  if (!is_listed(policy.rules, destination)) {
    return fail(Code::kForbidden,
                fmt::format("{} is not in {}", destination.text(), policy.setting));
  }
  // In that list, as at E2B, a host without a port stands for all its ports.
  const Destination on_usual_port{destination.host, destination.is_address, kHttpsPort};
  if (policy.narrowed_to && !is_listed(*policy.narrowed_to, destination) &&
      !is_listed(*policy.narrowed_to, on_usual_port)) {
    return fail(Code::kForbidden,
                fmt::format("{} is not among the hosts that this sandbox was created with",
                            destination.text()));
  }
  if (destination.is_address) {
    return std::vector{destination.host};
  }
  std::vector<std::string> addresses = resolve(destination.host);
  if (addresses.empty()) {
    return fail(Code::kUpstream, fmt::format("{} could not be resolved", destination.host));
  }
  std::erase_if(addresses, [&](const std::string& address) {
    return !policy.trusts_names && !is_public_address(address) &&
           !is_listed(policy.rules,
                      {.host = address, .is_address = true, .port = destination.port});
  });
  if (addresses.empty()) {
    return fail(Code::kForbidden, fmt::format("{} has a private address, which is not in {}",
                                              destination.text(), policy.setting));
  }
  return addresses;
}

std::optional<std::size_t> tls_record_size(std::string_view bytes) {
  TlsReader header(bytes);
  header.take(3);
  const std::size_t size = header.number(2);
  return header.failed() ? std::nullopt : std::optional(kRecordHeaderBytes + size);
}

std::optional<std::string> tls_server_name(std::string_view record) {
  TlsReader outer(record);
  const bool is_handshake = outer.number(1) == kHandshakeRecord;
  outer.take(2);
  TlsReader handshake(outer.sized(2));
  const bool is_hello = handshake.number(1) == kClientHello;
  TlsReader hello(handshake.sized(3));
  hello.take(kVersionAndRandomBytes);
  hello.sized(1);  // The session.
  hello.sized(2);  // Ciphers.
  hello.sized(1);  // Compression.
  TlsReader extensions(hello.sized(2));
  std::vector<std::string_view> names;
  while (!extensions.at_end()) {
    const std::size_t type = extensions.number(2);
    const std::string_view content = extensions.sized(2);
    if (type == kServerNameExtension) {
      names.push_back(content);
    }
  }
  if (!is_handshake || !is_hello || outer.failed() || handshake.failed() || hello.failed() ||
      extensions.failed() || names.size() != 1) {
    return std::nullopt;
  }
  return only_server_name_in(names.front());
}

}  // namespace sandgate::executor
