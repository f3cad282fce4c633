// A stack of its own for a piece of work, and the switches to and from it. Only the event loop uses
// this. It tells the sanitizers of each switch, which Boost's packaged classes do not.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace sandgate {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr std::size_t kStackBytes = std::size_t{2048} * 1024;
#else
constexpr std::size_t kStackBytes = std::size_t{256} * 1024;
#endif

// For one thread.
class FiberStack {
 public:
  // Null if there is no memory. `body` must not throw, and must end before the stack is dropped.
  static std::unique_ptr<FiberStack> make(std::function<void()> body);
  FiberStack(const FiberStack&) = delete;
  FiberStack& operator=(const FiberStack&) = delete;
  ~FiberStack();

  // Runs the body until it calls leave() or ends.
  void enter();
  void leave();
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // While it has left: gives back the pages that only deeper calls have used.
  void trim();

 private:
  FiberStack(char* memory, std::function<void()> body);
  void run(void* caller);

  char* memory_;
  std::function<void()> body_;
  void* own_context_ = nullptr;
  void* caller_context_ = nullptr;
  bool has_ended_ = false;
#if defined(__SANITIZE_ADDRESS__)
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
#elif defined(__SANITIZE_THREAD__)
  void* own_identity_ = nullptr;
  void* caller_identity_ = nullptr;
#endif
};

}  // namespace sandgate
