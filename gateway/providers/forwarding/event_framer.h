// Cuts a stream of server-sent events into whole events, and keeps each as it was written.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sandgate::forwarding {

struct RawEvent {
  [[nodiscard]] std::string_view data() const {
    return std::string_view(text).substr(data_begin, data_size);
  }
  [[nodiscard]] std::string with_data(std::string_view data) const;

  std::string text;  // With the blank line that ends it.
  std::size_t data_begin = 0;
  std::size_t data_size = 0;  // 0 for a comment.
};

class EventFramer {
 public:
  void add(std::string_view bytes);
  // At the end of the body, whose last event may lack its blank line.
  void end() { add("\n\n"); }
  // False until another event is whole. It reuses the buffer of `event`.
  bool next(RawEvent& event);
  [[nodiscard]] std::size_t unfinished_bytes() const { return buffer_.size() - event_begin_; }

 private:
  std::string buffer_;
  std::size_t event_begin_ = 0;
  std::size_t line_begin_ = 0;
  std::size_t searched_ = 0;
};

// One event in the form that the vendors write.
std::string event_text(std::string_view name, std::string_view data);

}  // namespace sandgate::forwarding
