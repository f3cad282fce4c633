#include "executor/egress/proxy.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/config.h"
#include "executor/subprocess.h"
#include "executor/wire.h"

namespace sandgate::executor {
namespace {

Result<std::vector<HostRule>> rules_in(const Json& list) {
  std::vector<HostRule> rules;
  for (const Json& item : list.items()) {
    TRY(rules.emplace_back(), parse_host_rule(item.as_string()));
  }
  return rules;
}

// The process may read these as they were at its start. One that is replaced is closed to it.
std::vector<ino_t> identify_resolver_files() {
  std::vector<ino_t> inodes;
  for (const char* path : {"/etc/resolv.conf", "/etc/hosts"}) {
    struct stat file{};
    inodes.push_back(stat(path, &file) == 0 ? file.st_ino : 0);
  }
  return inodes;
}

// A process that hangs must not hold up the gateway.
Result<FdPair> make_impatient_pair() {
  TRY(FdPair pair, make_socket_pair(SOCK_SEQPACKET));
  const timeval patience{.tv_sec = 2};
  setsockopt(pair.first.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  return pair;
}

}  // namespace

Json to_json(const EgressPolicy& policy) {
  Json secrets = Json::array();
  for (const BoundSecret& secret : policy.secrets) {
    secrets.push(Json::object({{"name", secret.name},
                               {"placeholder", secret.placeholder},
                               {"value", secret.value},
                               {"hosts", Json::strings(texts_of(secret.hosts))}}));
  }
  return Json::object(
      {{"rules", Json::strings(texts_of(policy.rules))},
       {"narrowed_to", policy.narrowed_to ? Json::strings(texts_of(*policy.narrowed_to)) : Json()},
       {"secrets", std::move(secrets)},
       {"trusts_names", policy.trusts_names},
       {"setting", policy.setting}});
}

Result<EgressPolicy> policy_from_json(const Json& described) {
  EgressPolicy policy{.trusts_names = described["trusts_names"].as_bool(),
                      .setting = described["setting"].as_string()};
  TRY(policy.rules, rules_in(described["rules"]));
  if (described.has("narrowed_to")) {
    TRY(policy.narrowed_to, rules_in(described["narrowed_to"]));
  }
  for (const Json& secret : described["secrets"].items()) {
    TRY(std::vector<HostRule> hosts, rules_in(secret["hosts"]));
    policy.secrets.push_back({.name = secret["name"].as_string(),
                              .placeholder = secret["placeholder"].as_string(),
                              .value = secret["value"].as_string(),
                              .hosts = std::move(hosts)});
  }
  return policy;
}

std::string refusal_reply(const Error& error) {
  std::string text = "sandgate: " + error.message;
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  // The status line repeats the message, since most clients show no more of a refused tunnel.
  return fmt::format(
      "HTTP/1.1 {0} {1}\r\nContent-Type: text/plain\r\nContent-Length: {2}\r\n"
      "Connection: close\r\n\r\n{1}\n",
      http_status(error.code), text, text.size() + 1);
}

Result<std::unique_ptr<EgressProcess>> EgressProcess::create(std::int64_t uid) {
  std::unique_ptr<EgressProcess> process(new EgressProcess());
  TRY(process->authority_, make_authority());
  process->uid_ = uid;
  return process;
}

EgressProcess::~EgressProcess() {
  for (const pid_t child : children_) {
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
}

Status EgressProcess::start() {
  socket_.reset();
  std::erase_if(children_, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
  TRY(FdPair pair, make_impatient_pair());
  Subprocess wanted{
      .program = "/proc/self/exe", .name = kEgressProgramName, .sockets = {pair.second.get()}};
  if (const std::string trusted = environment("SSL_CERT_FILE"); !trusted.empty()) {
    wanted.variables.push_back("SSL_CERT_FILE=" + trusted);
  }
  TRY(const pid_t child, start_subprocess(wanted));
  children_.push_back(child);
  TRY_OK(send_message(pair.first.get(), Json::object({{"uid", uid_},
                                                      {"certificate", authority_.certificate},
                                                      {"key", authority_.key}})));
  socket_ = std::move(pair.first);
  return {};
}

Result<Fd> EgressProcess::open_link(const EgressPolicy& policy, const std::string& account_id) {
  // With its secrets, a policy can be larger than a message.
  TRY(const Fd file, checked_fd(memfd_create("policy", MFD_CLOEXEC), "memfd_create"));
  TRY_OK(write_all(file.get(), to_json(policy).dump()));
  TRY_OK(checked(lseek(file.get(), 0, SEEK_SET), "lseek"));
  TRY(FdPair link, make_impatient_pair());

  const std::lock_guard lock(mutex_);
  std::vector<ino_t> resolver_files = identify_resolver_files();
  // It never writes to this socket, which is therefore readable only when it has died.
  if (!socket_ || wait_readable(socket_.get(), 0) || resolver_files != resolver_files_) {
    resolver_files_ = std::move(resolver_files);
    TRY_OK(start());
  }
  TRY_OK(send_message(socket_.get(), Json::object({{"account", account_id}}),
                      {link.second.get(), file.get()}));
  return std::move(link.first);
}

Proxy::Proxy(EgressProcess& process, EgressPolicy policy, std::string account_id)
    : process_(process), policy_(std::move(policy)), account_id_(std::move(account_id)) {}

void Proxy::serve(Fd client) {
  if (const Status handed = hand_over(client); !handed) {
    link_.reset();
    const std::string text = refusal_reply(
        fail(Code::kUnavailable, "the proxy is not running: " + handed.error().message).error());
    send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }
}

Status Proxy::hand_over(const Fd& client) {
  refusals();  // It notices a process that has died.
  if (!link_) {
    TRY(link_, process_.open_link(policy_, account_id_));
  }
  return send_message(link_.get(), Json::object(), {client.get()});
}

std::vector<std::string> Proxy::refusals() {
  while (link_ && wait_readable(link_.get(), 0)) {
    if (const Result<Message> told = receive_message(link_.get(), 0)) {
      refusals_.push_back(told->body["refused"].as_string());
    } else {
      link_.reset();
    }
  }
  return refusals_;
}

}  // namespace sandgate::executor
