#include "gateway/execution/remote/remote_sandboxes.h"

#include "common/crypto.h"
#include "common/fd.h"
#include "common/periodic.h"
#include "common/text.h"
#include "gateway/execution/remote/remote_session.h"

namespace sandgate::remote {
namespace {

constexpr const char* kOwnerKey = "sandgate_owner";
constexpr const char* kStartKey = "sandgate_start";
constexpr Millis kCleanUpRetryInterval = 10 * kSecond;
constexpr std::size_t kOwnerLength = 24;

// One server at a time has a data folder, so whatever else bears its name is left over.
Result<std::string> owner_name_of(const std::string& data_folder) {
  const std::string path = data_folder + "/remote-owner";
  if (Result<std::string> stored = read_file(path, kOwnerLength); stored && !stored->empty()) {
    return stored;
  }
  std::string name = random_token(kOwnerLength);
  TRY_OK(write_file_durably(path, name));
  return name;
}

class RemoteSandboxes final : public executor::Sandboxes {
 public:
  RemoteSandboxes(executor::Settings settings, executor::HostsOfAccount hosts_of,
                  const std::string& data_folder)
      : settings_(std::move(settings)), hosts_of_(std::move(hosts_of)), queue_(settings_.queue) {
    started_ = start(data_folder);
  }

  Status available() override { return started_; }

  std::string describe_runtimes() override {
    return "python: in IPython's shell, with the usual libraries for data and charts.\nnode: "
           "Node.js.\n"
           "bash: with core utilities.\nIn Python and Node the last expression is printed. "
           "matplotlib "
           "figures that are shown or left open are saved as figure_N.png.\n";
  }

  // The template decides about memory.
  [[nodiscard]] executor::RunLimits limits() const override {
    return {.default_timeout = settings_.limits.wall,
            .max_timeout = settings_.max_timeout,
            .kept_output_bytes = static_cast<std::size_t>(settings_.kept_output_bytes),
            .default_memory_bytes = settings_.limits.memory_bytes,
            .max_memory_bytes = settings_.limits.memory_bytes};
  }

  Result<std::vector<std::string>> allowed_hosts(const std::string& account_id) override {
    return hosts_of_(account_id);
  }
  Status check_queue(const std::string& account_id) override {
    return queue_.check_room(account_id);
  }

  std::unique_ptr<executor::Session> open(executor::SessionSpec spec,
                                          executor::Workspaces& workspaces) override {
    return open_remote_session({*service_, settings_, hosts_of_, queue_, metadata_},
                               std::move(spec), workspaces);
  }

  Result<std::unique_ptr<executor::Machine>> start_machine(executor::MachineSpec,
                                                           executor::Workspaces&) override {
    return fail(Code::kInvalid,
                "This server runs its code elsewhere (sandbox.backend is e2b), and so serves no "
                "sandboxes itself");
  }

  Result<std::unique_ptr<executor::Volume>> create_volume(std::int64_t, std::int64_t) override {
    return fail(Code::kInternal, "The backend e2b lays out no files on this machine");
  }

 private:
  Status start(const std::string& data_folder) {
    if (!settings_.enabled) {
      return fail(Code::kUnavailable, "code cannot be run, because sandbox.enabled is false",
                  std::string(kServiceFault));
    }
    TRY(service_, Service::start(settings_.remote));
    TRY(const std::string owner, owner_name_of(data_folder));
    metadata_ = Json::object({{kOwnerKey, owner}, {kStartKey, random_token(kOwnerLength)}});
    clean_up_ =
        start_chore("remote_clean_up", kCleanUpRetryInterval, [this] { return kill_leftovers(); });
    clean_up_->run_soon();
    return {};
  }

  // A page at a time, the oldest first, until one has none.
  Status kill_leftovers() {
    service_->kill_overdue();
    if (is_clean_) {
      return {};
    }
    const std::string filter = kOwnerKey + ("=" + metadata_[kOwnerKey].as_string());
    TRY(const Json listed,
        service_->control("GET", "/v2/sandboxes?order=asc&metadata=" + percent_encode(filter)));
    bool has_found_any = false;
    for (const Json& sandbox : listed.items()) {
      const Json& marks = sandbox["metadata"];
      if (marks[kOwnerKey] == metadata_[kOwnerKey] && marks[kStartKey] != metadata_[kStartKey]) {
        has_found_any = true;
        (void)service_->control("DELETE",
                                "/sandboxes/" + percent_encode(sandbox["sandboxID"].as_string()));
      }
    }
    is_clean_ = !has_found_any;
    return {};
  }

  const executor::Settings settings_;
  const executor::HostsOfAccount hosts_of_;
  executor::FairQueue queue_;
  std::unique_ptr<Service> service_;
  Status started_;
  Json metadata_;
  bool is_clean_ = false;
  std::unique_ptr<Periodic> clean_up_;
};

}  // namespace

std::unique_ptr<executor::Sandboxes> start_remote_sandboxes(executor::Settings settings,
                                                            executor::HostsOfAccount hosts_of,
                                                            const std::string& data_folder) {
  return std::make_unique<RemoteSandboxes>(std::move(settings), std::move(hosts_of), data_folder);
}

}  // namespace sandgate::remote
