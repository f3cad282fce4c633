// What the gateway and the executor's processes say to each other: JSON objects, with descriptors,
// over SOCK_SEQPACKET sockets. Both programs come from one build, so the format has no version.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "common/clock.h"
#include "common/fd.h"
#include "common/json.h"

namespace sandgate::executor {

// Where the executor finds its two sockets when it starts.
constexpr int kMounterSocket = 3;
constexpr int kSpawnerSocket = 4;

// Without cgroups, the most that a TCP socket may buffer in each direction.
constexpr std::int64_t kMaxTcpBufferBytes = 212'992;

// What waits for a job in a pre-started sandbox.
enum class Runner : std::uint8_t {
  kPython,
  kPythonData,  // With numpy, pandas and pyplot already imported.
  kNode,
  kCommand,
  kSession,  // As kPythonData, with a launcher for more interpreters.
  kMachine,  // The agent of runtime/python/sandgate_envd/, with a home and terminals.
};
constexpr std::size_t kRunnerCount = 6;

// A sandbox has its workspace at both. Were one a link, `find` and `du` would stop at it.
inline constexpr std::array kWorkspacePaths = {"/mnt/data", "/workspace"};
// A machine has it here too.
constexpr const char* kHomeFolder = "/home/user";

struct Message {
  Json body;
  std::vector<Fd> descriptors;
};

struct FdPair {
  Fd first;  // Of a pipe, the end for reading.
  Fd second;
};

constexpr Millis kForever = -1;

Result<FdPair> make_socket_pair(int type);
Result<FdPair> make_pipe();
bool wait_readable(int descriptor, Millis timeout);
std::vector<int> numbers_of(const std::vector<Fd>& descriptors);
// The list that exec takes, with its closing null.
std::vector<char*> pointers_to(const std::vector<std::string>& texts);

Status send_message(int socket, const Json& body, const std::vector<int>& descriptors = {});
// With one byte, on a stream whose reader may be slow. It never waits.
Status send_descriptor(int socket, int descriptor);
// Sends the message, or the error in its place.
Status send_reply(int socket, const Result<Message>& reply);
// An error that the peer sent, its leaving and its silence are all kUnavailable.
Result<Message> receive_message(int socket, Millis timeout);

// A system call's return value as a Status, or as the descriptor that it made.
Status checked(long outcome, std::string_view call);
Result<Fd> checked_fd(long descriptor, std::string_view call);
// For the kernel's files, which take one write and cannot be created.
Status write_setting(const std::string& path, std::string_view value);
// With its links resolved; unchanged if it does not exist.
std::string real_path(const std::string& path);
// The names in a folder, without "." and "..". Empty if it cannot be read.
std::vector<std::string> list_folder(int parent, const std::string& name);

}  // namespace sandgate::executor
