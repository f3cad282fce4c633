#include "gateway/http/client/curl_call.h"

#include <algorithm>

#include "common/text.h"

namespace sandgate::http {
namespace {

constexpr long kReceiveBufferBytes = 8L * 1024;
constexpr std::size_t kLargestSendBuffer = std::size_t{128} * 1024;
constexpr std::size_t kRoomForHead = 2048;

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* state) {
  auto& transfer = *static_cast<TransferState*>(state);
  if (const std::string_view line = trim({data, size}); !line.empty()) {
    transfer.add_header_line(line);
  } else {
    transfer.note_status(transfer.curl->status());
  }
  return size;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* state) {
  auto& transfer = *static_cast<TransferState*>(state);
  if (!transfer.has_room()) {
    return CURL_WRITEFUNC_PAUSE;
  }
  transfer.add_bytes({data, size});
  return size;
}

int on_connected(void* state, char* /*peer*/, char* /*local*/, int /*port*/, int /*local_port*/) {
  static_cast<TransferState*>(state)->note_sent();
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

void set_connection_options(CurlHandle& curl, const PendingCall& call) {
  // libcurl 7.88 writes past its buffer when HTTP/2 streams are paused.
  curl.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl.set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(call.connect_timeout));
  curl.set(CURLOPT_TCP_KEEPALIVE, 1L);
  curl.set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl.set(CURLOPT_UPLOAD_BUFFERSIZE,
           static_cast<long>(std::min(call.body.size() + kRoomForHead, kLargestSendBuffer)));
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

}  // namespace

void prepare_curl(TransferState& transfer) {
  CurlHandle& curl = *transfer.curl;
  const PendingCall& call = *transfer.call;
  curl.prepare(call.endpoint.base_url + call.path);
  for (const std::string& line : call.header_lines) {
    curl.add_header(line.c_str());
  }
  if (!call.body.empty()) {
    curl.add_header("Expect:");  // Send a large body at once, without waiting for "100 Continue".
    curl.set_body(call.body);
  }
  set_connection_options(curl, call);
  curl.set(CURLOPT_PRIVATE, &transfer);
  curl.set(CURLOPT_PREREQFUNCTION, &on_connected);
  curl.set(CURLOPT_PREREQDATA, &transfer);
  curl.set(CURLOPT_HEADERFUNCTION, &on_header);
  curl.set(CURLOPT_HEADERDATA, &transfer);
  curl.set(CURLOPT_WRITEFUNCTION, &on_body);
  curl.set(CURLOPT_WRITEDATA, &transfer);
}

}  // namespace sandgate::http
