// The environment and the resource limits that all code starts with.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "common/config.h"
#include "executor/libraries/runtime.h"
#include "executor/local/process/process.h"

namespace sandgate::executor {
namespace {

constexpr std::int64_t kOpenFiles = 1024;
constexpr std::int64_t kPendingSignals = 1024;
// The watchdog has to see the limit passed to name it, so the kernel's limits lie beyond it.
constexpr std::int64_t kSpareProcesses = 16;
constexpr std::int64_t kSpareDataBytes = 1024 * kMiB;

std::vector<std::string> strings_in(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.items()) {
    texts.push_back(item.as_string());
  }
  return texts;
}

std::string folder_of(const std::string& program) { return program.substr(0, program.rfind('/')); }

std::vector<std::string> make_environment(const Policy& policy) {
  const std::string proxy = fmt::format("http://127.0.0.1:{}", kProxyPort);
  const std::string local = "localhost,127.0.0.1,::1";
  return {
      fmt::format(
          "PATH=/sandgate/bin:/tmp/.local/bin:/packages/python/bin:/node_modules/.bin:{}:{}:"
          "/usr/local/bin:/usr/bin:/bin",
          folder_of(policy.python), folder_of(policy.node)),
      "HOME=/tmp",
      "USER=sandbox",
      "LANG=C.UTF-8",
      "TZ=UTC",
      "PYTHONPATH=/sandgate/python",
      "PYTHONUNBUFFERED=1",
      "PYTHONDONTWRITEBYTECODE=1",
      "PYTEST_ADDOPTS=-p no:cacheprovider",
      "MPLBACKEND=Agg",
      // One thread per core of a large host would pass the process limit at import.
      "OPENBLAS_NUM_THREADS=1",
      "OMP_NUM_THREADS=1",
      "MKL_NUM_THREADS=1",
      "NUMEXPR_NUM_THREADS=1",
      "OPENCV_FOR_THREADS_NUM=1",
      "LOKY_MAX_CPU_COUNT=1",
      "NODE_OPTIONS=--use-openssl-ca --require /sandgate/node/proxy.cjs",
      fmt::format("SSL_CERT_FILE={}", kCertificatesFile),
      fmt::format("REQUESTS_CA_BUNDLE={}", kCertificatesFile),
      fmt::format("CURL_CA_BUNDLE={}", kCertificatesFile),
      fmt::format("GIT_SSL_CAINFO={}", kCertificatesFile),
      "PIP_DISABLE_PIP_VERSION_CHECK=1",
      "npm_config_update_notifier=false",
      "http_proxy=" + proxy,
      "https_proxy=" + proxy,
      "HTTP_PROXY=" + proxy,
      "HTTPS_PROXY=" + proxy,
      "no_proxy=" + local,
      "NO_PROXY=" + local,
  };
}

std::vector<ResourceLimit> make_resource_limits(const Json& setup, bool has_cgroups) {
  std::vector<ResourceLimit> limits = {
      {RLIMIT_CORE, 0},
      {RLIMIT_NOFILE, kOpenFiles},
      {RLIMIT_SIGPENDING, kPendingSignals},
      {RLIMIT_MSGQUEUE, 0},
      {RLIMIT_NICE, 0},
      {RLIMIT_RTPRIO, 0},
      {RLIMIT_NPROC, setup["processes"].as_int() + kSpareProcesses},
  };
  if (!has_cgroups) {
    limits.push_back({RLIMIT_DATA, setup["memory_bytes"].as_int() + kSpareDataBytes});
  }
  if (setup["is_guest"].as_bool()) {
    // gVisor has neither the other limits nor what they limit.
    std::erase_if(limits, [](const ResourceLimit& limit) {
      return limit.resource != RLIMIT_CORE && limit.resource != RLIMIT_NOFILE &&
             limit.resource != RLIMIT_NPROC;
    });
  }
  for (ResourceLimit& limit : limits) {
    rlimit inherited{};
    getrlimit(limit.resource, &inherited);
    limit.value =
        static_cast<std::int64_t>(std::min(static_cast<rlim_t>(limit.value), inherited.rlim_max));
  }
  return limits;
}

}  // namespace

Result<Policy> make_policy(const Json& setup) {
  const bool is_guest = setup["is_guest"].as_bool();
  const bool has_cgroups = is_guest || setup["cgroups"].size() > 0;
  Policy policy{
      .runsc = setup["runsc"].as_string(),
      .is_guest = is_guest,
      .guest_setup = Json::object(
          {{"is_guest", true}, {"node", setup["node"]}, {"processes", setup["processes"]}}),
      .own_program = static_cast<int>(setup["own_program"].as_int(-1)),
      .runtime = setup["runtime"].as_string(),
      .python = kRuntimePython,
      .node = setup["node"].as_string(),
      .certificate = setup["certificate"].as_string(),
      .runtime_paths = strings_in(setup["runtime_paths"]),
      .hidden_paths = strings_in(setup["hidden_paths"]),
      .resource_limits = make_resource_limits(setup, has_cgroups),
      .tmp_bytes = setup["tmp_bytes"].as_int(),
      .tmp_inodes = setup["tmp_inodes"].as_int(),
      .has_cgroups = has_cgroups};
  policy.environment = make_environment(policy);
  TRY(policy.syscall_filters, make_syscall_filters(has_cgroups));
  return policy;
}

}  // namespace sandgate::executor
