#include "gateway/http/client/transport.h"

#include <algorithm>
#include <atomic>

#include "common/ip_address.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/http/client/transfer_loop.h"

namespace sandgate::http {
namespace {

// Takes the host as libcurl spells it: an address is canonical, and IPv6 is in brackets.
bool is_loopback_host(const std::string& host) {
  if (const std::optional<IpAddress> address = IpAddress::parse(host)) {
    return address->is_loopback() || host == "0.0.0.0";
  }
  return host == "[::1]" || host == "localhost" || host.ends_with(".localhost");
}

std::vector<std::string> header_lines_of(const HttpCall& call) {
  std::vector<std::string> lines = {"User-Agent: sandgate"};
  lines.insert(lines.end(), call.headers.begin(), call.headers.end());
  if (!call.key_header.empty()) {
    lines.push_back(call.key_header);
  }
  if (!call.body.empty()) {
    lines.push_back("Content-Type: " + std::string(call.content_type));
  }
  return lines;
}

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view base_url) {
  Endpoint endpoint{.base_url = std::string(trim(base_url))};
  while (endpoint.base_url.ends_with('/')) {
    endpoint.base_url.pop_back();
  }
  const ParsedUrl url(endpoint.base_url);
  if (!is_web_url(endpoint.base_url) || !url.is_valid()) {
    return fail(Code::kInvalid, "must be a URL that starts with http:// or https://");
  }
  if (url.part(CURLUPART_USER) || endpoint.base_url.find_first_of("?#") != std::string::npos) {
    return fail(Code::kInvalid, "must have no user name, password, query or fragment");
  }
  endpoint.is_loopback = is_loopback_host(to_lower(url.part(CURLUPART_HOST).value_or("")));
  return endpoint;
}

Transfer::Transfer(TransferLoop& loop, std::shared_ptr<TransferState> state)
    : loop_(&loop), state_(std::move(state)) {
  loop.post(TransferLoop::Order::kStart, state_);
}

Transfer::~Transfer() {
  const auto has_ended = [this] { return state_->progress.end != Progress::End::kNotYet; };
  std::unique_lock lock(state_->mutex);
  if (!has_ended()) {
    loop_->post(TransferLoop::Order::kAbort, state_);
    // libcurl may still be reading the borrowed body.
    state_->changed.wait_until(lock, kNoDeadline, has_ended);
  }
}

Progress Transfer::wait(Millis patience, std::string& bytes) {
  bytes.clear();
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_until(lock, steady_ms() + patience, [this] {
    return !state_->bytes.empty() || state_->progress.end != Progress::End::kNotYet;
  });
  bytes.swap(state_->bytes);
  if (std::exchange(state_->is_paused, false)) {
    loop_->post(TransferLoop::Order::kResume, state_);
  }
  return state_->progress;
}

std::vector<std::pair<std::string, std::string>> Transfer::take_headers() {
  const std::lock_guard lock(state_->mutex);
  const std::string lines = std::exchange(state_->header_lines, {});
  std::vector<std::pair<std::string, std::string>> headers;
  for (const std::string_view line : split(lines, '\n')) {
    if (line.starts_with("HTTP/")) {
      headers.clear();  // Those before it belonged to an interim reply.
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      headers.emplace_back(to_lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
    }
  }
  return headers;
}

struct Transport::Loops {
  std::vector<std::unique_ptr<TransferLoop>> all;
  std::atomic<std::size_t> turn = 0;
};

Result<std::unique_ptr<Transport>> Transport::start(std::int64_t http2_above_calls) {
  TRY_OK(start_libcurl());
  auto loops = std::make_unique<Loops>();
  for (EventLoop* event_loop : EventLoop::all()) {
    TRY(std::unique_ptr<TransferLoop> loop,
        TransferLoop::start(*event_loop, http2_above_calls / std::ssize(EventLoop::all())));
    loops->all.push_back(std::move(loop));
  }
  return std::unique_ptr<Transport>(new Transport(std::move(loops)));
}

Transport::Transport(std::unique_ptr<Loops> loops) : loops_(std::move(loops)) {}

Transport::~Transport() = default;

Transfer Transport::begin(const HttpCall& call) {
  const auto& all = loops_->all;
  const auto own = std::ranges::find_if(all, &TransferLoop::is_here);
  TransferLoop& loop = own != all.end() ? **own : *all[loops_->turn++ % all.size()];
  auto state = std::make_shared<TransferState>();
  state->call = std::make_unique<PendingCall>(PendingCall{.endpoint = call.endpoint,
                                                          .path = std::string(call.path),
                                                          .header_lines = header_lines_of(call),
                                                          .body = call.body,
                                                          .connect_timeout = call.connect_timeout});
  return {loop, std::move(state)};
}

std::int64_t Transport::transfers_under_way() const {
  std::int64_t count = 0;
  for (const std::unique_ptr<TransferLoop>& loop : loops_->all) {
    count += loop->running();
  }
  return count;
}

}  // namespace sandgate::http
