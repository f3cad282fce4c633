#include "gateway/http/client/transport.h"

#include <algorithm>
#include <atomic>
#include <charconv>

#include "common/ip_address.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/http/client/transfer_loop.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxUnreadBytes = std::size_t{64} * 1024;
constexpr std::size_t kMaxKeptHeaderBytes = std::size_t{64} * 1024;
constexpr long kReceiveBufferBytes = 8L * 1024;
constexpr long kSendBufferBytes = 16L * 1024;
constexpr int kFirstFinalStatus = 200;

std::optional<std::string> url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) {
    return std::nullopt;
  }
  std::string copy = text;
  curl_free(text);
  return copy;
}

// Takes the host as libcurl spells it: an address is canonical, and IPv6 is in brackets.
bool is_loopback_host(const std::string& host) {
  if (const std::optional<IpAddress> address = IpAddress::parse(host)) {
    return address->is_loopback() || host == "0.0.0.0";
  }
  return host == "[::1]" || host == "localhost" || host.ends_with(".localhost");
}

std::optional<Millis> parse_delay(std::string_view text, Millis unit) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || !(count >= 0)) {
    return std::nullopt;
  }
  return static_cast<Millis>(std::min(count * static_cast<double>(unit), double{kDay}));
}

// Retry-After holds seconds or a date.
Millis parse_retry_after(std::string_view text) {
  if (const std::optional<Millis> delay = parse_delay(text, kSecond)) {
    return *delay;
  }
  const UnixMillis time = curl_getdate(std::string(text).c_str(), nullptr) * kSecond;
  return std::clamp<Millis>(time - system_clock().now(), 0, kDay);
}

void read_retry_header(std::string_view line, Progress& progress) {
  const std::size_t colon = line.find(':');
  const std::string_view name = line.substr(0, colon);
  const std::string_view value = trim(line.substr(colon + 1));
  if (equals_ignoring_case(name, "retry-after-ms")) {
    progress.retry_after = parse_delay(value, 1).value_or(progress.retry_after);
  } else if (equals_ignoring_case(name, "retry-after") && progress.retry_after == 0) {
    progress.retry_after = parse_retry_after(value);
  } else if (equals_ignoring_case(name, "x-should-retry")) {
    progress.forbids_retry = value == "false";
  }
}

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* state) {
  auto& transfer = *static_cast<TransferState*>(state);
  const std::string_view line = trim({data, size});
  const std::lock_guard lock(transfer.mutex);
  if (!line.empty()) {
    read_retry_header(line, transfer.progress);
    if (transfer.header_lines.size() + line.size() < kMaxKeptHeaderBytes) {
      transfer.header_lines.append(line).push_back('\n');
    }
    return size;
  }
  if (const int status = transfer.curl->status(); status >= kFirstFinalStatus) {
    transfer.progress.status = status;
  }
  return size;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* state) {
  auto& transfer = *static_cast<TransferState*>(state);
  const std::lock_guard lock(transfer.mutex);
  if (transfer.bytes.size() >= kMaxUnreadBytes) {
    transfer.is_paused = true;
    return CURL_WRITEFUNC_PAUSE;
  }
  transfer.bytes.append(data, size);
  transfer.changed.notify_one();
  return size;
}

int on_connected(void* state, char* /*peer*/, char* /*local*/, int /*port*/, int /*local_port*/) {
  auto& transfer = *static_cast<TransferState*>(state);
  const std::lock_guard lock(transfer.mutex);
  transfer.progress.was_sent = true;
  return CURL_PREREQFUNC_OK;
}

void set_trusted_certificates(CurlHandle& curl, const Endpoint& endpoint) {
  const char* bundle = endpoint.ca_file.c_str();
  if (endpoint.ca_file.empty()) {
    curl_easy_getinfo(curl.get(), CURLINFO_CAINFO, &bundle);
  } else {
    curl.set(CURLOPT_CAINFO, bundle);
  }
  // With a folder of certificates beside the bundle, libcurl parses the bundle anew for each
  // connection and keeps a copy in each.
  if (bundle != nullptr) {
    curl.set(CURLOPT_CAPATH, nullptr);
  }
}

void set_connection_options(CurlHandle& curl, const HttpCall& call) {
  // Under HTTP/2, one slow reader would make libcurl buffer for it, and one broken connection
  // would cut many answers.
  curl.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl.set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(call.connect_timeout));
  curl.set(CURLOPT_TCP_KEEPALIVE, 1L);
  curl.set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl.set(CURLOPT_UPLOAD_BUFFERSIZE, kSendBufferBytes);
  curl.set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Without this, ending a transfer waits for its name lookup, which holds up the whole loop.
  curl.set(CURLOPT_QUICK_EXIT, 1L);
#endif
  if (call.endpoint.is_loopback) {
    curl.set(CURLOPT_PROXY, "");
  }
  set_trusted_certificates(curl, call.endpoint);
}

void set_request(CurlHandle& curl, const HttpCall& call) {
  curl.prepare(call.endpoint.base_url + std::string(call.path));
  curl.add_header("User-Agent: sandgate");
  for (const std::string& line : call.headers) {
    curl.add_header(line.c_str());
  }
  if (!call.key_header.empty()) {
    curl.add_header(call.key_header.c_str());
  }
  if (!call.body.empty()) {
    curl.add_header(("Content-Type: " + std::string(call.content_type)).c_str());
    curl.add_header("Expect:");  // Send a large body at once, without waiting for "100 Continue".
    curl.set_body(call.body);
  }
}

void set_callbacks(TransferState& transfer) {
  CurlHandle& curl = *transfer.curl;
  curl.set(CURLOPT_PRIVATE, &transfer);
  curl.set(CURLOPT_PREREQFUNCTION, &on_connected);
  curl.set(CURLOPT_PREREQDATA, &transfer);
  curl.set(CURLOPT_HEADERFUNCTION, &on_header);
  curl.set(CURLOPT_HEADERDATA, &transfer);
  curl.set(CURLOPT_WRITEFUNCTION, &on_body);
  curl.set(CURLOPT_WRITEDATA, &transfer);
}

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view base_url) {
  Endpoint endpoint{.base_url = std::string(trim(base_url))};
  while (endpoint.base_url.ends_with('/')) {
    endpoint.base_url.pop_back();
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), &curl_url_cleanup);
  if (!is_web_url(endpoint.base_url) ||
      curl_url_set(url.get(), CURLUPART_URL, endpoint.base_url.c_str(), 0) != CURLUE_OK) {
    return fail(Code::kInvalid, "must be a URL that starts with http:// or https://");
  }
  if (url_part(url.get(), CURLUPART_USER) ||
      endpoint.base_url.find_first_of("?#") != std::string::npos) {
    return fail(Code::kInvalid, "must have no user name, password, query or fragment");
  }
  endpoint.is_loopback =
      is_loopback_host(to_lower(url_part(url.get(), CURLUPART_HOST).value_or("")));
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

Result<std::unique_ptr<Transport>> Transport::start() {
  TRY_OK(start_libcurl());
  auto loops = std::make_unique<Loops>();
  for (EventLoop* event_loop : EventLoop::all()) {
    TRY(std::unique_ptr<TransferLoop> loop, TransferLoop::start(*event_loop));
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
  state->curl = loop.take_handle();
  set_request(*state->curl, call);
  set_connection_options(*state->curl, call);
  set_callbacks(*state);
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
