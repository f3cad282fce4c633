#include "gateway/http/client/curl_handle.h"

#include <fcntl.h>

namespace sandgate::http {
namespace {

// The server starts subprocesses, which must not inherit its connections.
int close_on_exec(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

}  // namespace

Status start_libcurl() {
  static const CURLcode outcome = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (outcome != CURLE_OK) {
    return fail(Code::kInternal, "libcurl could not be started");
  }
  return {};
}

std::optional<std::string> ParsedUrl::part(CURLUPart which) const {
  char* text = nullptr;
  if (curl_url_get(url_.get(), which, &text, 0) != CURLUE_OK) {
    return std::nullopt;
  }
  std::string copy = text;
  curl_free(text);
  return copy;
}

void CurlHandle::prepare(const std::string& url) {
  set(CURLOPT_URL, url.c_str());
  // libcurl's use of signals for timeouts is not safe in a program with threads.
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_SOCKOPTFUNCTION, &close_on_exec);
}

void CurlHandle::add_header(const char* line) {
  headers_.reset(curl_slist_append(headers_.release(), line));
  set(CURLOPT_HTTPHEADER, headers_.get());
}

void CurlHandle::set_body(std::string_view body) {
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  // An empty view may hold a null pointer, for which libcurl would read standard input.
  set(CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
}

int CurlHandle::status() const {
  long status = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

void CurlHandle::reset() {
  curl_easy_reset(easy_.get());
  headers_.reset();
}

std::unique_ptr<CurlHandle> IdleHandles::take() {
  const std::lock_guard lock(mutex_);
  if (handles_.empty()) {
    return std::make_unique<CurlHandle>();
  }
  std::unique_ptr<CurlHandle> handle = std::move(handles_.back());
  handles_.pop_back();
  return handle;
}

void IdleHandles::keep(std::unique_ptr<CurlHandle> handle) {
  const std::lock_guard lock(mutex_);
  if (handles_.size() < most_) {
    handles_.push_back(std::move(handle));
  }
}

}  // namespace sandgate::http
