#include "gateway/execution/remote/box.h"

#include <fmt/core.h>

#include "common/crypto.h"
#include "common/text.h"
#include "gateway/http/form.h"

namespace sandgate::remote {
namespace {

constexpr Millis kUpkeepInterval = 250;
constexpr Millis kUploadTimeout = 5 * kMinute;
// E2B's interpreter runs as root, so its files are root's.
constexpr std::string_view kUser = "root";

}  // namespace

Result<std::unique_ptr<Box>> Box::create(Service& service, const Json& metadata,
                                         const std::vector<std::string>& hosts, Millis retention) {
  std::unique_ptr<Box> box(new Box(service));
  Json wanted = box->lease();
  wanted.set("templateID", service.settings().template_id);
  wanted.set("metadata", metadata);
  wanted.set("pausedRetentionSeconds", retention / kSecond);
  wanted.set("allow_internet_access", !hosts.empty());
  // Otherwise whoever knows its id could call a server that the code runs.
  Json& network = wanted.set("network", Json::object({{"allowPublicTraffic", false}}));
  if (!hosts.empty()) {
    network.set("allowOut", Json::strings(hosts));
    network.set("denyOut", Json::array({"0.0.0.0/0"}));
  }
  TRY(const Json created, service.control("POST", "/v2/sandboxes", wanted));
  box->id_ = percent_encode(created["sandboxID"].as_string());
  if (box->id_.empty()) {
    return service_fault("named no sandbox");
  }
  box->take_tokens(created);
  box->upkeep_ =
      std::make_unique<Periodic>(kUpkeepInterval, [self = box.get()] { self->keep_up(); });
  return box;
}

Box::~Box() {
  upkeep_.reset();
  if (!id_.empty()) {
    service_.kill(id_);
  }
}

Json Box::lease() const { return Json::object({{"timeout", service_.settings().lease / kSecond}}); }

void Box::take_tokens(const Json& described) {
  domain_ = described.has("domain") ? described["domain"].as_string() : "e2b.app";
  // Escaped, so that neither can add a header.
  access_token_ = percent_encode(described["envdAccessToken"].as_string(), "+/=:");
  traffic_token_ = percent_encode(described["trafficAccessToken"].as_string(), "+/=:");
  renew_at_ = steady_ms() + service_.settings().lease / 3;
}

Status Box::wake() {
  const std::lock_guard lock(mutex_);
  pause_at_ = INT64_MAX;
  if (is_paused_) {
    TRY(const Json resumed,
        service_.control("POST", fmt::format("/v2/sandboxes/{}/connect", id_), lease()));
    take_tokens(resumed);
    is_paused_ = false;
  }
  return {};
}

void Box::rest() {
  const std::lock_guard lock(mutex_);
  pause_at_ = steady_ms() + service_.settings().pause_after;
}

void Box::keep_up() {
  const std::lock_guard lock(mutex_);
  const Millis now = steady_ms();
  if (!is_paused_ && now >= pause_at_) {
    // If this fails, its lease ends it. Idle time is charged to nobody.
    (void)service_.control("POST", fmt::format("/sandboxes/{}/pause", id_), Json::object());
    is_paused_ = true;
  } else if (!is_paused_ && now >= renew_at_) {
    const bool is_renewed =
        service_.control("POST", fmt::format("/sandboxes/{}/timeout", id_), lease()).has_value();
    renew_at_ = now + (is_renewed ? service_.settings().lease / 3 : kSecond);
  }
}

Result<std::unique_ptr<Reply>> Box::post(Port port, std::string path, std::string body,
                                         std::string content_type) const {
  const int number = static_cast<int>(port);
  const std::string& fixed = service_.settings().sandbox_url;
  Request request{.path = std::move(path),

                  .body = std::move(body),
                  .content_type = std::move(content_type)};
  TRY(request.endpoint,
      http::Endpoint::parse(fixed.empty() ? fmt::format("https://{}-{}.{}", number, id_, domain_)
                                          : fixed));
  request.may_repeat = request.path != "/execute";
  if (!access_token_.empty() && !request.path.starts_with("/contexts")) {
    request.headers.push_back("X-Access-Token: " + access_token_);
  }
  if (!traffic_token_.empty() && port == Port::kInterpreter) {
    request.headers.push_back("E2B-Traffic-Access-Token: " + traffic_token_);
  }
  request.headers.push_back("E2b-Sandbox-Id: " + id_);
  request.headers.push_back(fmt::format("E2b-Sandbox-Port: {}", number));
  if (request.content_type.starts_with("application/connect")) {
    request.headers.emplace_back("Connect-Protocol-Version: 1");
    request.headers.emplace_back("Keepalive-Ping-Interval: 50");
    request.headers.push_back("Authorization: Basic " + to_base64(fmt::format("{}:", kUser)));
  }
  return std::make_unique<Reply>(service_.transport(), std::move(request));
}

Status Box::upload(const std::string& path, std::string content) const {
  http::Form form;
  form.parts.push_back({.name = "file", .filename = path, .content = std::move(content)});
  http::WrittenForm written = http::write_form(form);
  TRY(const auto reply,
      post(Port::kAgent, fmt::format("/files?path={}&username={}", percent_encode(path), kUser),
           std::move(written.body), std::move(written.content_type)));
  TRY_OK(reply->whole(kUploadTimeout));
  return {};
}

}  // namespace sandgate::remote
