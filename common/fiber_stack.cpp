#include "common/fiber_stack.h"

#include <sys/mman.h>
#include <unistd.h>

#include <boost/context/detail/fcontext.hpp>
#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#elif defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

namespace sandgate {
namespace {

namespace context = boost::context::detail;

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

// A process may have 65,530 mappings by default, and a protected page is one more. Since Linux
// 6.13, a guard needs none.
bool guard_first_page(void* memory) {
  constexpr int kInstallGuard = 102;  // MADV_GUARD_INSTALL, which older headers lack.
  return madvise(memory, page_bytes(), kInstallGuard) == 0 ||
         mprotect(memory, page_bytes(), PROT_NONE) == 0;
}

}  // namespace

std::unique_ptr<FiberStack> FiberStack::make(std::function<void()> body) {
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    return nullptr;
  }
  std::unique_ptr<FiberStack> stack(new FiberStack(static_cast<char*>(memory), std::move(body)));
  return guard_first_page(memory) ? std::move(stack) : nullptr;
}

FiberStack::FiberStack(char* memory, std::function<void()> body)
    : memory_(memory),
      body_(std::move(body)),
      own_context_(context::make_fcontext(
          memory + kStackBytes, kStackBytes,
          [](context::transfer_t from) { static_cast<FiberStack*>(from.data)->run(from.fctx); })) {
#if defined(__SANITIZE_THREAD__)
  own_identity_ = __tsan_create_fiber(0);
#endif
}

FiberStack::~FiberStack() {
#if defined(__SANITIZE_ADDRESS__)
  __asan_unpoison_memory_region(memory_, kStackBytes);
#elif defined(__SANITIZE_THREAD__)
  __tsan_destroy_fiber(own_identity_);
#endif
  munmap(memory_, kStackBytes);
}

void FiberStack::run(void* caller) {
#if defined(__SANITIZE_ADDRESS__)
  __sanitizer_finish_switch_fiber(nullptr, &caller_stack_, &caller_stack_bytes_);
#endif
  caller_context_ = caller;
  std::exchange(body_, nullptr)();
  has_ended_ = true;
  leave();
}

void FiberStack::enter() {
#if defined(__SANITIZE_ADDRESS__)
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, memory_, kStackBytes);
#elif defined(__SANITIZE_THREAD__)
  caller_identity_ = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(own_identity_, 0);
#endif
  own_context_ = context::jump_fcontext(own_context_, this).fctx;
#if defined(__SANITIZE_ADDRESS__)
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
#endif
}

void FiberStack::leave() {
#if defined(__SANITIZE_ADDRESS__)
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(has_ended_ ? nullptr : &fake_stack, caller_stack_,
                                 caller_stack_bytes_);
#elif defined(__SANITIZE_THREAD__)
  __tsan_switch_to_fiber(caller_identity_, 0);
#endif
  caller_context_ = context::jump_fcontext(caller_context_, nullptr).fctx;
#if defined(__SANITIZE_ADDRESS__)
  __sanitizer_finish_switch_fiber(fake_stack, &caller_stack_, &caller_stack_bytes_);
#endif
}

// The saved registers are the deepest thing on the stack.
void FiberStack::trim() {
  const std::size_t page = page_bytes();
  const auto unused = static_cast<std::size_t>(static_cast<char*>(own_context_) - memory_);
  madvise(memory_ + page, unused / page * page - page, MADV_DONTNEED);
}

}  // namespace sandgate
