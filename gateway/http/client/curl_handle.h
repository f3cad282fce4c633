// Private to the HTTP client: libcurl's handle for one call, with what all calls have in common.
// Transport streams replies over it, and BlockingClient waits for whole ones.
#pragma once

#include <curl/curl.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

namespace sandgate::http {

// Initialises libcurl, once for the process. It must succeed before any other use of libcurl.
Status start_libcurl();

// A URL as libcurl reads it.
class ParsedUrl {
 public:
  explicit ParsedUrl(const std::string& text)
      : is_valid_(curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK) {}

  [[nodiscard]] bool is_valid() const { return is_valid_; }
  [[nodiscard]] std::optional<std::string> part(CURLUPart which) const;

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), &curl_url_cleanup};
  bool is_valid_;
};

// For one thread at a time. If libcurl had no memory for the handle, get() is null and setting
// options does nothing.
class CurlHandle {
 public:
  [[nodiscard]] CURL* get() const { return easy_.get(); }

  // Each call begins with this. Unless later options say otherwise, the call is a GET that
  // verifies TLS, uses the environment's proxy and follows no redirect.
  void prepare(const std::string& url);
  void add_header(const char* line);
  // Makes the call a POST. The bytes are borrowed until the call ends.
  void set_body(std::string_view body);
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  // The HTTP status of the latest reply, or 0 if none has come.
  [[nodiscard]] int status() const;

  // Forgets the call's options and headers, and keeps its connection for the next call.
  void reset();

 private:
  struct Free {
    void operator()(CURL* easy) const { curl_easy_cleanup(easy); }
    void operator()(curl_slist* list) const { curl_slist_free_all(list); }
  };

  std::unique_ptr<curl_slist, Free> headers_;
  std::unique_ptr<CURL, Free> easy_{curl_easy_init()};
};

// Handles that wait for their next call. Thread-safe.
class IdleHandles {
 public:
  explicit IdleHandles(std::size_t most) : most_(most) {}

  // A new one if none waits.
  std::unique_ptr<CurlHandle> take();
  void keep(std::unique_ptr<CurlHandle> handle);

 private:
  const std::size_t most_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<CurlHandle>> handles_;
};

}  // namespace sandgate::http
