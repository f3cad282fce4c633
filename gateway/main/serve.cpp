#include "gateway/main/serve.h"

#include <fmt/core.h>

#include <csignal>

#include "common/log.h"
#include "gateway/admin/models/stored_rows.h"
#include "gateway/base/installation.h"
#include "gateway/main/wiring.h"
#include "router/sources/checked_table.h"

namespace sandgate::cli {
namespace {

// Threads inherit the mask, so this has to come before the first of them.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

Status read_again(const Invocation& first, const Reload& reload) {
  TRY(Config config, base::load_config(first.value("--config")));
  // The data folder cannot change, but a setting that nobody reads would count as a mistake.
  TRY_OK(base::choose_data_folder(first.data_folder, config));
  TRY(const Settings settings, Settings::read({first.given, std::move(config), first.data_folder}));
  return reload(settings);
}

Status serve(const Invocation& invocation) {
  const sigset_t signals = block_signals();
  TRY(const Settings settings, Settings::read(invocation));
  log::set_level(settings.log_level);
  return run_server(settings, [&](const Reload& reload) {
    for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;) {
      if (const Status reloaded = read_again(invocation, reload)) {
        log::info("reloaded");
      } else {
        log::error("reload_refused", {{"error", reloaded.error().message}});
      }
    }
  });
}

Status check_config(const Invocation& invocation) {
  TRY(const Settings settings, Settings::read(invocation));
  // The database is opened, and so migrated, only if the settings name a model that may be in it.
  if (!routing::check_table(settings.routing, settings.model_rows, {})) {
    TRY(const catalogue::StoredRows stored, read_stored_rows(invocation));
    TRY_OK(routing::check_table(settings.routing, settings.model_rows, stored));
  }
  fmt::print("The settings are valid.\n");
  return {};
}

}  // namespace

Commands serve_commands() {
  return {{.path = "serve",
           .summary = "Run the server",
           .example = "sandgate serve --listen 0.0.0.0:8080 --data /var/lib/sandgate",
           .options = {{"--listen", "HOST:PORT (default: 127.0.0.1:8080)"}},
           .run = serve},
          {.path = "config check",
           .summary = "Check the settings without starting anything",
           .example = "sandgate config check --config /etc/sandgate/sandgate.toml",
           .run = check_config}};
}

}  // namespace sandgate::cli
