#include "executor/local/interpreter.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "common/config.h"
#include "common/text.h"
#include "executor/wire.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxFrameBytes = 8 * kMiB;
constexpr std::size_t kMaxFrameValues = 200'000;
constexpr std::size_t kFramePieceBytes = 16'384;

// Bash reads no JSON, but it can read up to a NUL.
std::string bash_frame(const Json& changes, const std::string& code) {
  std::string frame;
  for (const auto& [name, value] : changes.members()) {
    frame += value.is_null() ? name : name + "=" + value.as_string();
    frame += '\0';
  }
  std::string without_nul = code;  // Bash drops them from a script too.
  std::erase(without_nul, '\0');
  return frame + '\0' + without_nul + '\0';
}

}  // namespace

Json last_cell_frame(const Cell& cell, bool has_packages) {
  Json variables = Json::object();
  for (const auto& [name, value] : cell.environment) {
    variables.set(name, value);
  }
  return Json::object({{"code", cell.code},
                       {"environment", std::move(variables)},
                       {"has_packages", has_packages},
                       {"command", Json::array({"/bin/bash", "/tmp/.cell"})}});
}

void Interpreter::queue_last(const Json& frame) {
  unsent_ = frame.dump() + "\n";
  is_last_ = true;
}

void Interpreter::queue_cell(const Cell& cell, bool has_packages) {
  Json changes = environment_changes(cell.environment);
  if (cell.language == Language::kBash) {
    unsent_ += bash_frame(changes, cell.code);
    return;
  }
  const Json frame = Json::object({{"code", cell.code},
                                   {"environment", std::move(changes)},
                                   {"has_packages", has_packages},
                                   {"stay", true}});
  unsent_ += frame.dump() + "\n";
}

Json Interpreter::environment_changes(const Environment& wanted) {
  std::map<std::string, std::string> next;
  for (const auto& [name, value] : wanted) {
    next[name] = value;
  }
  Json changes = Json::object();
  for (const auto& [name, value] : environment_) {
    if (!next.contains(name)) {
      changes.set(name, nullptr);
    }
  }
  for (const auto& [name, value] : next) {
    const auto old = environment_.find(name);
    if (old == environment_.end() || old->second != value) {
      changes.set(name, value);
    }
  }
  environment_ = std::move(next);
  return changes;
}

void Interpreter::send_more() {
  const ssize_t size =
      send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (size >= 0 || errno != EAGAIN) {
    unsent_.erase(0, size < 0 ? std::string::npos : static_cast<std::size_t>(size));
  }
  if (unsent_.empty() && is_last_) {
    shutdown(socket_.get(), SHUT_WR);
  }
}

std::vector<Json> Interpreter::receive() {
  std::array<char, kFramePieceBytes> piece{};
  const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), MSG_DONTWAIT);
  std::vector<Json> frames;
  if (size <= 0) {
    if (size == 0 || errno != EAGAIN) {
      socket_.reset();
    }
    return frames;
  }
  for (std::string_view rest(piece.data(), static_cast<std::size_t>(size));;) {
    const std::size_t end = rest.find('\n');
    is_line_too_long_ = is_line_too_long_ || line_.size() > kMaxFrameBytes;
    if (!is_line_too_long_) {
      line_ += rest.substr(0, end);
    }
    if (end == std::string_view::npos) {
      return frames;
    }
    rest.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    // A runner that was started for this cell puts its sign of readiness in front.
    const std::string_view text = std::string_view(line).substr(line.starts_with('.') ? 1 : 0);
    const bool is_too_long = std::exchange(is_line_too_long_, false);
    frames.push_back(is_too_long ? Json() : Json::parse(text, kMaxFrameValues).value_or(Json()));
  }
}

bool Interpreter::has_exited() const { return wait_readable(exit_.get(), 0); }

std::optional<int> Interpreter::read_exit_code() {
  std::array<char, 8> digits{};
  const ssize_t size = has_exited() ? read(exit_.get(), digits.data(), digits.size()) : 0;
  if (size <= 0) {
    return std::nullopt;
  }
  return parse_int({digits.data(), static_cast<std::size_t>(size)});
}

}  // namespace sandgate::executor
