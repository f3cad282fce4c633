#include "gateway/http/client/blocking_client.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "gateway/http/client/curl_handle.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxIdleHandles = 16;

struct ReplyBody {
  std::size_t max_bytes = 0;
  std::string bytes;
  bool is_too_large = false;
};

std::size_t pass_on_body(char* data, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<ReplyBody*>(target);
  if (body.max_bytes == BlockingCall::kDiscardReply) {
    return size;
  }
  if (body.bytes.size() + size > body.max_bytes) {
    body.is_too_large = true;
    return 0;  // Taking fewer bytes than were offered ends the call.
  }
  body.bytes.append(data, size);
  return size;
}

int abort_if_asked(void* target, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  const auto& call = *static_cast<const BlockingCall*>(target);
  const bool is_cancelled = call.is_cancelled != nullptr && *call.is_cancelled;
  return is_cancelled || (call.should_stop && call.should_stop()) ? 1 : 0;
}

void set_request(CurlHandle& curl, const BlockingCall& call) {
  curl.prepare(call.url);
  curl.set(CURLOPT_CUSTOMREQUEST, call.method);
  for (const std::string& line : call.headers) {
    curl.add_header(line.c_str());
  }
  if (call.body) {
    curl.set_body(*call.body);
  }
  if (!call.range.empty()) {
    curl.set(CURLOPT_RANGE, call.range.c_str());
  }
  if (call.accepts_compression) {
    curl.set(CURLOPT_ACCEPT_ENCODING, "");  // The empty list stands for all that libcurl can read.
  }
  if (call.avoids_proxy) {
    curl.set(CURLOPT_PROXY, "");
  }
  if (call.max_redirects > 0) {
    curl.set(CURLOPT_FOLLOWLOCATION, 1L);
    curl.set(CURLOPT_MAXREDIRS, static_cast<long>(call.max_redirects));
    curl.set(CURLOPT_REDIR_PROTOCOLS_STR, "https");
  }
}

void set_signing(CurlHandle& curl, const AwsSigning& signing) {
  const std::string scope = fmt::format("aws:amz:{}:{}", signing.region, signing.service);
  curl.set(CURLOPT_AWS_SIGV4, scope.c_str());
  curl.set(CURLOPT_USERNAME, signing.access_key.c_str());
  curl.set(CURLOPT_PASSWORD, signing.secret_key.c_str());
}

void set_time_limits(CurlHandle& curl, const BlockingCall& call) {
  curl.set(CURLOPT_TIMEOUT_MS, static_cast<long>(call.timeout));
  curl.set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(call.connect_timeout));
  if (call.stall_timeout > 0) {
    curl.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(call.stall_timeout / kSecond));
  }
  if (call.is_cancelled != nullptr || call.should_stop) {
    curl.set(CURLOPT_NOPROGRESS, 0L);
    curl.set(CURLOPT_XFERINFOFUNCTION, &abort_if_asked);
    curl.set(CURLOPT_XFERINFODATA, &call);
  }
}

std::string reply_header(const CurlHandle& curl, const char* name) {
  constexpr int kLastRequest = -1;
  curl_header* header = nullptr;
  const CURLHcode code = curl_easy_header(curl.get(), name, 0, CURLH_HEADER, kLastRequest, &header);
  return code == CURLHE_OK ? header->value : "";
}

Result<WholeReply> perform(CurlHandle& curl, const BlockingCall& call) {
  set_request(curl, call);
  set_time_limits(curl, call);
  if (call.signing) {
    set_signing(curl, *call.signing);
  }
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> addresses(
      call.known_addresses.empty() ? nullptr
                                   : curl_slist_append(nullptr, call.known_addresses.c_str()),
      curl_slist_free_all);
  curl.set(CURLOPT_RESOLVE, addresses.get());
  ReplyBody body{.max_bytes = call.max_reply_bytes};
  curl.set(CURLOPT_WRITEFUNCTION, &pass_on_body);
  curl.set(CURLOPT_WRITEDATA, &body);
  std::array<char, CURL_ERROR_SIZE> details{};
  curl.set(CURLOPT_ERRORBUFFER, details.data());

  const CURLcode code = curl_easy_perform(curl.get());
  WholeReply reply{.status = curl.status(),
                   .body = std::move(body.bytes),
                   .header = reply_header(curl, call.wanted_header)};
  curl.reset();  // The handle outlives the buffers above, and must not point to them.

  if (body.is_too_large) {
    return fail(Code::kTooLarge, fmt::format("The reply is larger than {} bytes", body.max_bytes));
  }
  if (code != CURLE_OK) {
    const bool is_detailed = call.wants_detailed_errors && details.front() != '\0';
    return fail(Code::kUpstream, is_detailed ? details.data() : curl_easy_strerror(code));
  }
  return reply;
}

}  // namespace

BlockingClient::BlockingClient() : handles_(std::make_unique<IdleHandles>(kMaxIdleHandles)) {}

BlockingClient::~BlockingClient() = default;

Result<WholeReply> BlockingClient::send(const BlockingCall& call) {
  TRY_OK(start_libcurl());
  std::unique_ptr<CurlHandle> handle = handles_->take();
  if (handle->get() == nullptr) {
    return fail(Code::kInternal, "libcurl is out of memory");
  }
  Result<WholeReply> reply = perform(*handle, call);
  handles_->keep(std::move(handle));
  return reply;
}

}  // namespace sandgate::http
