#include "gateway/http/client/transfer_state.h"

#include <algorithm>
#include <charconv>

#include "common/text.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxUnreadBytes = std::size_t{64} * 1024;
constexpr std::size_t kMaxKeptHeaderBytes = std::size_t{64} * 1024;
constexpr int kFirstFinalStatus = 200;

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

}  // namespace

void TransferState::add_header_line(std::string_view line) {
  const std::lock_guard lock(mutex);
  read_retry_header(line, progress);
  if (header_lines.size() + line.size() < kMaxKeptHeaderBytes) {
    header_lines.append(line).push_back('\n');
  }
}

void TransferState::note_sent() {
  const std::lock_guard lock(mutex);
  progress.was_sent = true;
}

void TransferState::note_status(int status) {
  const std::lock_guard lock(mutex);
  progress.status = status >= kFirstFinalStatus ? status : progress.status;
}

bool TransferState::has_room() {
  const std::lock_guard lock(mutex);
  is_paused = is_paused || bytes.size() >= kMaxUnreadBytes;
  return !is_paused;
}

void TransferState::add_bytes(std::string_view piece) {
  const std::lock_guard lock(mutex);
  bytes += piece;
  changed.notify_one();
}

void TransferState::end(Progress::End how, const char* cause) {
  const std::shared_ptr<TransferState> keeps_it_alive = std::move(self);
  const std::lock_guard lock(mutex);
  progress.end = how;
  progress.cause = cause;
  changed.notify_one();
}

}  // namespace sandgate::http
