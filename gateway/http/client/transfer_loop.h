// Private to the transport: libcurl's transfers on one event loop, and what they share with a
// caller. libcurl runs on the loop's own stack, which keeps the fibers' stacks shallow.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "common/event_loop.h"
#include "common/waiting.h"
#include "gateway/http/client/curl_handle.h"
#include "gateway/http/client/transport.h"

namespace sandgate::http {

struct TransferState {
  // Once the transfer is posted, only the loop may touch these two.
  std::unique_ptr<CurlHandle> curl;
  std::shared_ptr<TransferState> self;  // Set while libcurl has the transfer.

  std::mutex mutex;  // Guards what follows.
  Condition changed;
  Progress progress;
  std::string header_lines;
  std::string bytes;
  bool is_paused = false;
};

// Thread-safe. It must not be dropped on its own loop.
class TransferLoop final : private EventLoop::Watcher {
 public:
  enum class Order : std::uint8_t { kStart, kResume, kAbort };

  static Result<std::unique_ptr<TransferLoop>> start(EventLoop& loop);
  TransferLoop(const TransferLoop&) = delete;
  TransferLoop& operator=(const TransferLoop&) = delete;
  ~TransferLoop();

  [[nodiscard]] bool is_here() const { return &loop_ == EventLoop::current(); }
  [[nodiscard]] long running() const { return running_.load(std::memory_order_relaxed); }
  std::unique_ptr<CurlHandle> take_handle() { return handles_.take(); }
  void post(Order order, std::shared_ptr<TransferState> transfer);

 private:
  explicit TransferLoop(EventLoop& loop);
  static int on_socket(CURL* easy, curl_socket_t socket, int wanted, void* loop, void* unused);
  static int on_timer(CURLM* multi, long delay, void* loop);

  void on_events(int descriptor, std::uint32_t events) override;
  void act_on_timer();
  void obey(Order order, const std::shared_ptr<TransferState>& transfer);
  void act(curl_socket_t socket, int events);
  void finish(TransferState& transfer, CURLcode code);

  EventLoop& loop_;
  CURLM* multi_ = curl_multi_init();
  LoopTimer timer_;
  std::atomic<long> running_ = 0;
  IdleHandles handles_;
};

}  // namespace sandgate::http
