#include "gateway/http/client/transfer_loop.h"

#include <sys/epoll.h>

#include "gateway/http/client/curl_call.h"

namespace sandgate::http {
namespace {

constexpr std::size_t kMaxKeptHandles = 128;
constexpr long kMaxIdleConnections = 1024;

Progress::End end_of(CURLcode code, bool was_sent) {
  switch (code) {
    case CURLE_OK:
      return Progress::End::kComplete;
    case CURLE_OPERATION_TIMEDOUT:
      return Progress::End::kConnectTimeout;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Progress::End::kUntrusted;
    case CURLE_COULDNT_CONNECT:
      return Progress::End::kUnreachable;
    default:
      return was_sent ? Progress::End::kBroken : Progress::End::kUnreachable;
  }
}

int curl_events(std::uint32_t events) {
  return ((events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
         ((events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
}

}  // namespace

Result<std::unique_ptr<TransferLoop>> TransferLoop::start(EventLoop& loop,
                                                          std::int64_t http2_above_calls) {
  std::unique_ptr<TransferLoop> transfers(new TransferLoop(loop, http2_above_calls));
  if (transfers->multi_ == nullptr) {
    return fail(Code::kInternal, "libcurl could not be started");
  }
  return transfers;
}

TransferLoop::TransferLoop(EventLoop& loop, std::int64_t http2_above_calls)
    : loop_(loop),
      timer_(loop, [this] { act_on_timer(); }),
      handles_(kMaxKeptHandles),
      http2_above_calls_(http2_above_calls) {
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &on_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

TransferLoop::~TransferLoop() {
  Latch ended;
  loop_.post([this, &ended] {
    curl_multi_cleanup(multi_);
    timer_.set(kNoDeadline);
    http2_.close([&ended] { ended.open(); });
  });
  ended.wait();
}

void TransferLoop::post(Order order, std::shared_ptr<TransferState> transfer) {
  loop_.post([this, order, transfer = std::move(transfer)] { obey(order, transfer); });
}

// If a socket cannot be watched, its caller's deadline ends the transfer. Returning an error here
// would end every transfer of the loop.
int TransferLoop::on_socket(CURL* /*easy*/, curl_socket_t socket, int wanted, void* loop,
                            void* /*unused*/) {
  auto& self = *static_cast<TransferLoop*>(loop);
  if (wanted == CURL_POLL_REMOVE) {
    self.loop_.unwatch(socket);
  } else {
    self.loop_.watch(socket,
                     ((wanted & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) |
                         ((wanted & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                     self);
  }
  return 0;
}

int TransferLoop::on_timer(CURLM* /*multi*/, long delay, void* loop) {
  static_cast<TransferLoop*>(loop)->timer_.set(delay < 0 ? kNoDeadline : steady_ms() + delay);
  return 0;
}

void TransferLoop::on_events(int descriptor, std::uint32_t events) {
  act(descriptor, curl_events(events));
}

// libcurl's clock is finer than ours. If it finds nothing due yet, it may not set the timer again,
// so ask it.
void TransferLoop::act_on_timer() {
  act(CURL_SOCKET_TIMEOUT, 0);
  long delay = -1;
  curl_multi_timeout(multi_, &delay);
  on_timer(multi_, delay, this);
}

void TransferLoop::obey(Order order, const std::shared_ptr<TransferState>& transfer) {
  if (order == Order::kStart) {
    transfer->self = transfer;
    if (++running_ <= http2_above_calls_ || !http2_.begin(*transfer)) {
      send_another_way(*transfer);
    }
  } else if (transfer->self == nullptr) {
    return;  // It ended while the order was on its way.
  } else if (transfer->http2 != nullptr) {
    order == Order::kAbort ? transfer->http2->abort(*transfer) : transfer->http2->resume(*transfer);
  } else if (order == Order::kAbort) {
    finish(*transfer, CURLE_ABORTED_BY_CALLBACK);
  } else if (const CURLcode code = curl_easy_pause(transfer->curl->get(), CURLPAUSE_CONT);
             code != CURLE_OK) {
    finish(*transfer, code);
  }
}

void TransferLoop::send_another_way(TransferState& transfer) {
  transfer.curl = handles_.take();
  prepare_curl(transfer);
  transfer.call.reset();
  CURL* const easy = transfer.curl->get();
  if (easy == nullptr || curl_multi_add_handle(multi_, easy) != CURLM_OK) {
    finish(transfer, CURLE_OUT_OF_MEMORY);
  }
}

void TransferLoop::act(curl_socket_t socket, int events) {
  // libcurl's limit counts busy connections as well as idle ones, so it grows with the load.
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, running() + kMaxIdleConnections);
  int unused = 0;
  curl_multi_socket_action(multi_, socket, events, &unused);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &unused)) {
    void* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    finish(*static_cast<TransferState*>(transfer), message->data.result);
  }
}

void TransferLoop::finish(TransferState& transfer, CURLcode code) {
  curl_multi_remove_handle(multi_, transfer.curl->get());
  // One that was cut off may still be paused, and hold bytes of its reply.
  if (std::unique_ptr<CurlHandle> handle = std::move(transfer.curl); code == CURLE_OK) {
    handle->reset();
    handles_.keep(std::move(handle));
  }
  // Only this thread writes the flag.
  end(transfer, end_of(code, transfer.progress.was_sent), curl_easy_strerror(code));
}

void TransferLoop::end(TransferState& transfer, Progress::End how, const char* cause) {
  --running_;
  transfer.end(how, cause);
}

}  // namespace sandgate::http
