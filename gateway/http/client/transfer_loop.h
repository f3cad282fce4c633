// Private to the transport: the loop that drives libcurl, and what it shares with a caller.
//
// One thread drives a loop at a time. A caller that finds it idle drives it until its first news,
// which saves two hand-overs between threads. The loop's own thread takes over what is left.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "common/fd.h"
#include "gateway/http/client/curl_handle.h"
#include "gateway/http/client/transport.h"

namespace sandgate::http {

struct TransferState {
  // Once the transfer is posted, only the thread that drives the loop may touch these four.
  CurlHandle curl;
  TransferLoop* loop = nullptr;
  std::shared_ptr<TransferState> self;  // Set while libcurl has the transfer.
  bool needs_waking = false;

  std::mutex mutex;  // Guards what follows.
  std::condition_variable changed;
  Progress progress;
  std::string header_lines;
  std::string bytes;
  bool is_paused = false;
};

class TransferLoop {
 public:
  enum class Order : std::uint8_t { kStart, kResume, kAbort };

  static Result<std::unique_ptr<TransferLoop>> start();
  TransferLoop(const TransferLoop&) = delete;
  TransferLoop& operator=(const TransferLoop&) = delete;
  ~TransferLoop();

  // These three are for any thread. After true from begin(), the caller must call hand_over().
  [[nodiscard]] bool begin(std::shared_ptr<TransferState> transfer);
  void post(Order order, std::shared_ptr<TransferState> transfer);
  [[nodiscard]] long running() const { return running_.load(std::memory_order_relaxed); }

  // These are for the thread that drives.
  void turn(Millis patience);
  void hand_over();
  // For libcurl's callbacks. The caller is woken when this turn ends, so that a reply's last bytes
  // and its end cost one wake-up and not two.
  void wake_later(TransferState& transfer);

 private:
  enum class Driver : std::uint8_t { kNobody, kCaller, kOwnThread };

  struct Message {
    Order order;
    std::shared_ptr<TransferState> transfer;
  };

  TransferLoop() = default;
  static int on_socket(CURL* easy, curl_socket_t socket, int wanted, void* loop, void* is_watched);
  static int on_timer(CURLM* multi, long delay, void* loop);

  void run();
  void take_orders();
  void act_on_timer();
  [[nodiscard]] bool has_work() const { return running() > 0 || !inbox_.empty(); }
  void obey(const Message& message);
  void act(curl_socket_t socket, int events);
  void finish(TransferState& transfer, CURLcode code);
  void wake_callers();
  void ring();

  CURLM* multi_ = nullptr;
  Fd epoll_;
  Fd doorbell_;
  std::optional<Millis> timer_;
  std::atomic<long> running_ = 0;
  std::vector<std::shared_ptr<TransferState>> to_wake_;
  std::vector<Message> taken_;

  std::mutex mutex_;  // Guards the next four.
  std::vector<Message> inbox_;
  Driver driver_ = Driver::kNobody;
  std::condition_variable needed_;
  bool is_stopping_ = false;

  std::thread thread_;
};

}  // namespace sandgate::http
