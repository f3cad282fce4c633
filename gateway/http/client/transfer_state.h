// Private to the transport: what the carrier of a call, on its loop, shares with the caller.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/waiting.h"
#include "gateway/http/client/curl_handle.h"
#include "gateway/http/client/transport.h"

namespace sandgate::http {

class Http2Connection;

// A call whose carrier is not chosen yet. Only the body is still borrowed.
struct PendingCall {
  Endpoint endpoint;
  std::string path;
  std::vector<std::string> header_lines;
  std::string_view body;
  Millis connect_timeout = 0;
};

class TransferState {
 public:
  // For the carrier. A line is a reply's status line or "Name: value".
  void add_header_line(std::string_view line);
  void note_sent();
  void note_status(int status);
  // False if the caller is behind. It then asks to resume once it has caught up.
  bool has_room();
  void add_bytes(std::string_view piece);
  void end(Progress::End how, const char* cause);

  // Once the transfer is posted, only the loop may touch these.
  std::unique_ptr<PendingCall> call;
  std::unique_ptr<CurlHandle> curl;
  Http2Connection* http2 = nullptr;
  std::int32_t stream_id = 0;
  std::shared_ptr<TransferState> self;  // Set while a carrier has the transfer.

  std::mutex mutex;  // Guards what follows.
  Condition changed;
  Progress progress;
  std::string header_lines;
  std::string bytes;
  bool is_paused = false;
};

}  // namespace sandgate::http
