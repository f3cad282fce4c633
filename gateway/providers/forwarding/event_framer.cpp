#include "gateway/providers/forwarding/event_framer.h"

#include <fmt/core.h>

#include <utility>

#include "common/text.h"

namespace sandgate::forwarding {
namespace {

constexpr std::string_view kDataField = "data:";

// Several lines of data are one text, so they become one line.
void join_data_lines(RawEvent& event) {
  std::string others;
  std::string data;
  for (const std::string_view line : split(event.text, '\n')) {
    if (line.starts_with(kDataField)) {
      data.append(data.empty() ? "" : " ").append(trim(line.substr(kDataField.size())));
    } else if (!trim(line).empty()) {
      others.append(line).push_back('\n');
    }
  }
  event.text = fmt::format("{}data: {}\n\n", others, data);
  event.data_begin = others.size() + kDataField.size() + 1;
  event.data_size = data.size();
}

void find_data(RawEvent& event) {
  event.data_begin = event.data_size = 0;
  std::string_view rest = event.text;
  for (bool has_data = false; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    if (!line.starts_with(kDataField)) {
      continue;
    }
    if (std::exchange(has_data, true)) {
      join_data_lines(event);
      return;
    }
    if (const std::string_view data = trim(line.substr(kDataField.size())); !data.empty()) {
      event.data_begin = static_cast<std::size_t>(data.data() - event.text.data());
      event.data_size = data.size();
    }
  }
}

}  // namespace

std::string RawEvent::with_data(std::string_view data) const {
  return std::string(text).replace(data_begin, data_size, data);
}

void EventFramer::add(std::string_view bytes) {
  buffer_.erase(0, event_begin_);
  line_begin_ -= event_begin_;
  searched_ -= std::exchange(event_begin_, 0);
  buffer_ += bytes;
}

bool EventFramer::next(RawEvent& event) {
  for (std::size_t end = buffer_.find('\n', searched_); end != std::string::npos;
       end = buffer_.find('\n', searched_)) {
    const std::size_t line = std::exchange(line_begin_, end + 1);
    searched_ = end + 1;
    if (end != line && (end != line + 1 || buffer_[line] != '\r')) {
      continue;
    }
    const std::size_t begin = std::exchange(event_begin_, end + 1);
    if (begin != line) {
      event.text.assign(buffer_, begin, end + 1 - begin);
      find_data(event);
      return true;
    }
  }
  searched_ = buffer_.size();
  return false;
}

std::string event_text(std::string_view name, std::string_view data) {
  return name.empty() ? fmt::format("data: {}\n\n", data)
                      : fmt::format("event: {}\ndata: {}\n\n", name, data);
}

}  // namespace sandgate::forwarding
