#include "gateway/http/kept_socket.h"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "common/config.h"
#include "common/text.h"

namespace sandgate::http {
namespace {

constexpr std::string_view kKeptPrefix = "listener-";
constexpr std::uint64_t kManagerPatienceUs = 5'000'000;

// A name may have no colon.
std::string kept_name_of(const std::string& address) {
  return std::string(kKeptPrefix) + percent_encode(address);
}

}  // namespace

Fd take_kept_socket(const std::string& address) {
  const std::string names = environment("LISTEN_FDNAMES");
  const std::string name(split(names, ':').front());
  if (sd_listen_fds(/*unset_environment=*/0) < 1 ||
      sd_is_socket_inet(SD_LISTEN_FDS_START, AF_UNSPEC, SOCK_STREAM, /*listening=*/1, 0) != 1) {
    return {};
  }
  Fd socket(SD_LISTEN_FDS_START);
  if (!name.starts_with(kKeptPrefix) || name == kept_name_of(address)) {
    return socket;
  }
  sd_notify(0, ("FDSTOREREMOVE=1\nFDNAME=" + name).c_str());
  sd_notify_barrier(0, kManagerPatienceUs);  // The new address may have the same port.
  return {};
}

bool have_socket_kept(const Fd& socket, const std::string& address) {
  const int descriptor = socket.get();
  const std::string message = "FDSTORE=1\nFDNAME=" + kept_name_of(address);
  return sd_pid_notify_with_fds(0, 0, message.c_str(), &descriptor, 1) > 0;
}

}  // namespace sandgate::http
