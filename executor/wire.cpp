#include "executor/wire.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxMessageBytes = 16'384;
constexpr std::size_t kMaxDescriptors = 16;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

std::vector<Fd> take_descriptors(const msghdr& header) {
  std::vector<Fd> descriptors;
  const cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    std::array<int, kMaxDescriptors> numbers{};
    const std::size_t size = control->cmsg_len - CMSG_LEN(0);
    std::memcpy(numbers.data(), CMSG_DATA(control), size);
    for (std::size_t index = 0; index < size / sizeof(int); ++index) {
      descriptors.emplace_back(numbers[index]);
    }
  }
  return descriptors;
}

Status send_with(int socket, std::string text, const std::vector<int>& descriptors, int flags) {
  CHECK_INVARIANT(descriptors.size() <= kMaxDescriptors);
  iovec data{.iov_base = text.data(), .iov_len = text.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer buffer;
  if (!descriptors.empty()) {
    const std::size_t size = descriptors.size() * sizeof(int);
    header.msg_control = buffer.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* control = CMSG_FIRSTHDR(&header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(control), descriptors.data(), size);
  }
  return checked(TEMP_FAILURE_RETRY(sendmsg(socket, &header, flags | MSG_NOSIGNAL)), "sendmsg");
}

}  // namespace

Result<FdPair> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  TRY_OK(checked(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "socketpair"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

Result<FdPair> make_pipe() {
  std::array<int, 2> ends{};
  TRY_OK(checked(pipe2(ends.data(), O_CLOEXEC), "pipe"));
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

bool wait_readable(int descriptor, Millis timeout) {
  pollfd entry{.fd = descriptor, .events = POLLIN};
  return TEMP_FAILURE_RETRY(poll(&entry, 1, static_cast<int>(timeout))) > 0;
}

std::vector<int> numbers_of(const std::vector<Fd>& descriptors) {
  std::vector<int> numbers;
  numbers.reserve(descriptors.size());
  for (const Fd& descriptor : descriptors) {
    numbers.push_back(descriptor.get());
  }
  return numbers;
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

Status send_message(int socket, const Json& body, const std::vector<int>& descriptors) {
  return send_with(socket, body.dump(), descriptors, 0);
}

Status send_descriptor(int socket, int descriptor) {
  return send_with(socket, ".", {descriptor}, MSG_DONTWAIT);
}

Status send_reply(int socket, const Result<Message>& reply) {
  if (!reply) {
    return send_message(socket, Json::object({{"error", reply.error().message}}));
  }
  return send_message(socket, reply->body, numbers_of(reply->descriptors));
}

Result<Message> receive_message(int socket, Millis timeout) {
  if (!wait_readable(socket, timeout)) {
    return fail(Code::kUnavailable, "the executor does not answer", "executor_lost");
  }
  std::string text(kMaxMessageBytes, '\0');
  iovec data{.iov_base = text.data(), .iov_len = text.size()};
  ControlBuffer buffer;
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = buffer.bytes.data(),
                .msg_controllen = buffer.bytes.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
  if (size <= 0) {
    return fail(Code::kUnavailable, "the executor has ended", "executor_lost");
  }
  Message message{.descriptors = take_descriptors(header)};
  if ((header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    return fail(Code::kUnavailable, "a message was cut short: too many files may be open");
  }
  text.resize(static_cast<std::size_t>(size));
  TRY(message.body, Json::parse(text));
  if (message.body.has("error")) {
    return fail(Code::kUnavailable, message.body["error"].as_string());
  }
  return message;
}

Status checked(long outcome, std::string_view call) {
  return outcome < 0 ? Status(fail_errno(call, Code::kUnavailable)) : Status();
}

Result<Fd> checked_fd(long descriptor, std::string_view call) {
  TRY_OK(checked(descriptor, call));
  return Fd(static_cast<int>(descriptor));
}

Status write_setting(const std::string& path, std::string_view value) {
  const std::string call = "writing " + path;
  TRY(const Fd file, checked_fd(open(path.c_str(), O_WRONLY | O_CLOEXEC), call));
  return checked(write(file.get(), value.data(), value.size()), call);
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

std::vector<std::string> list_folder(int parent, const std::string& name) {
  std::vector<std::string> names;
  Fd descriptor(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  DIR* folder = descriptor ? fdopendir(descriptor.get()) : nullptr;
  if (folder == nullptr) {
    return names;
  }
  descriptor.release();
  while (const dirent* entry = readdir(folder)) {
    const std::string_view found = entry->d_name;
    if (found != "." && found != "..") {
      names.emplace_back(found);
    }
  }
  closedir(folder);
  return names;
}

}  // namespace sandgate::executor
