#include "executor/packages/cell_installs.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "common/text.h"

namespace sandgate::executor {
namespace {

constexpr std::size_t kMaxRequestValues = 500'000;
constexpr std::size_t kMaxErrandPackages = 1000;
constexpr std::size_t kMaxQuotedBytes = 200;

// For the actions that leave the workspace's packages alone.
Result<Errand> errand_for(const std::string& action, const Json& request) {
  const bool is_npm = action == "project";
  if (!is_npm && action != "wheels" && action != "advisories") {
    return fail(Code::kInvalid, "the installer has no such action");
  }
  if (request["packages"].size() > kMaxErrandPackages) {
    return fail(Code::kInvalid, fmt::format("at most {} packages at once", kMaxErrandPackages));
  }
  Errand errand{
      .set = {.ecosystem = is_npm ? Ecosystem::kNode : Ecosystem::kPython, .is_pinned = false},
      .action = action,
      .input = is_npm ? request["project"].dump() : "",
      .delivers_files = action != "advisories"};
  const std::string_view prefix = is_npm ? "npm:" : "pip:";
  for (const Json& item : request["packages"].items()) {
    const std::string& given = item.as_string();
    if (!given.starts_with(prefix) ||
        !is_package_spec(errand.set.ecosystem, given.substr(prefix.size()))) {
      return fail(Code::kInvalid, fmt::format("the installer takes names and versions, not \"{}\"",
                                              utf8_head(given, kMaxQuotedBytes)));
    }
    errand.set.asked.push_back(given.substr(prefix.size()));
  }
  return errand;
}

Result<CellInstall> carry_out(Installer& installer, const std::string& text, PackageLock& lock,
                              const std::string& account_id,
                              const std::function<bool()>& should_stop) {
  TRY(const Json request, Json::parse(text, kMaxRequestValues));
  CellInstall served;
  Json reply = Json::object({{"ok", true}});
  if (const std::string& action = request["action"].as_string(); action == "add") {
    std::vector<std::string> specs;
    for (const Json& item : request["packages"].items()) {
      specs.push_back(item.as_string());
    }
    PackageLock changed = lock;
    TRY_OK(changed.add(specs, Language::kPython));
    TRY(served.installed, installer.provide(changed, account_id, should_stop));
    lock = std::move(changed);
    served.has_all_packages = true;
  } else {
    TRY(const Errand errand, errand_for(action, request));
    TRY(Json answer, installer.run_errand(errand, served.installed, account_id, should_stop));
    reply.set("answer", std::move(answer));
  }
  for (const PackageSet& set : lock.sets) {
    const bool has_any = !set.asked.empty();
    reply.slot("pins").set(set.ecosystem_name(), has_any ? Json::strings(set.pins) : Json::array());
  }
  std::string message;
  for (const std::string& note : std::exchange(served.installed.notes, {})) {
    message += "sandgate: " + note + "\n";
  }
  reply.set("message", std::move(message));
  served.reply = reply.dump() + "\n";
  return served;
}

}  // namespace

// Code sends it in one piece.
Result<std::string> read_install_request(const Fd& client) {
  constexpr Millis kPatience = 2 * kSecond;
  std::string line;
  std::array<char, 4096> piece{};
  const Millis deadline = steady_ms() + kPatience;
  while (!line.ends_with('\n') && line.size() < kMaxInstallRequestBytes &&
         wait_readable(client.get(), std::max<Millis>(deadline - steady_ms(), 0))) {
    const ssize_t size = read(client.get(), piece.data(), piece.size());
    if (size <= 0) {
      break;
    }
    line.append(piece.data(), static_cast<std::size_t>(size));
  }
  return line.ends_with('\n') ? Result<std::string>(line)
                              : fail(Code::kInvalid, "no whole request");
}

void send_install_reply(const Fd& client, const std::string& reply) {
  const timeval patience{.tv_sec = 2};
  setsockopt(client.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

CellInstall serve_install(Installer& installer, const std::string& request, PackageLock& lock,
                          const std::string& account_id, const std::function<bool()>& should_stop) {
  Result<CellInstall> served = carry_out(installer, request, lock, account_id, should_stop);
  if (served) {
    return std::move(*served);
  }
  std::string message = served.error().message;
  if (served.error().reason != kInstallationFailed) {
    message.insert(0, "sandgate: ");
  } else if (const std::size_t at = message.rfind(kCodeDidNotRun); at != std::string::npos) {
    message.erase(at, kCodeDidNotRun.size());
  }
  return {.reply = refused_install(message)};
}

Status CellInstall::mount_in(ClaimedSandbox& sandbox) const {
  return has_all_packages ? sandbox.mount_only(installed.folders)
                          : sandbox.mount_packages(installed.folders);
}

std::string refused_install(const std::string& message) {
  return Json::object({{"ok", false}, {"message", message}}).dump() + "\n";
}

}  // namespace sandgate::executor
