// Private to the transport: the transfers of one event loop. libcurl runs on the loop's own stack,
// which keeps the fibers' stacks shallow.
#pragma once

#include <atomic>
#include <memory>

#include "gateway/http/client/http2_pool.h"

namespace sandgate::http {

// Thread-safe. It must not be dropped on its own loop.
class TransferLoop final : private EventLoop::Watcher, private Http2Owner {
 public:
  enum class Order : std::uint8_t { kStart, kResume, kAbort };

  static Result<std::unique_ptr<TransferLoop>> start(EventLoop& loop,
                                                     std::int64_t http2_above_calls);
  TransferLoop(const TransferLoop&) = delete;
  TransferLoop& operator=(const TransferLoop&) = delete;
  ~TransferLoop();

  [[nodiscard]] bool is_here() const { return &loop_ == EventLoop::current(); }
  [[nodiscard]] long running() const { return running_.load(std::memory_order_relaxed); }
  void post(Order order, std::shared_ptr<TransferState> transfer);

 private:
  TransferLoop(EventLoop& loop, std::int64_t http2_above_calls);
  static int on_socket(CURL* easy, curl_socket_t socket, int wanted, void* loop, void* unused);
  static int on_timer(CURLM* multi, long delay, void* loop);

  void on_events(int descriptor, std::uint32_t events) override;
  void end(TransferState& transfer, Progress::End how, const char* cause) override;
  void send_another_way(TransferState& transfer) override;
  void act_on_timer();
  void obey(Order order, const std::shared_ptr<TransferState>& transfer);
  void act(curl_socket_t socket, int events);
  void finish(TransferState& transfer, CURLcode code);

  EventLoop& loop_;
  CURLM* multi_ = curl_multi_init();
  LoopTimer timer_;
  std::atomic<long> running_ = 0;
  IdleHandles handles_;
  const std::int64_t http2_above_calls_;
  Http2Pool http2_{loop_, *this};
};

}  // namespace sandgate::http
