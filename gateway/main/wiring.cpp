// Where the parts of the server meet. Each gets what it needs as an argument, so a part can use
// only those above it. They end in the reverse order, so none outlives what it uses.
#include "gateway/main/wiring.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>

#include "common/log.h"
#include "common/text.h"
#include "executor/local/local_sandboxes.h"
#include "gateway/admin/accounts/authentication.h"
#include "gateway/admin/accounts/chores.h"
#include "gateway/admin/accounts/operation.h"
#include "gateway/admin/hosts.h"
#include "gateway/admin/models/routes.h"
#include "gateway/admin/payments/shop.h"
#include "gateway/admin/providers/routes.h"
#include "gateway/admin/requests/request_log.h"
#include "gateway/admin/routing/routes.h"
#include "gateway/admin/tool_servers.h"
#include "gateway/api/containers/routes.h"
#include "gateway/api/dialect/routes.h"
#include "gateway/api/dialect/unserved.h"
#include "gateway/api/e2b/routes.h"
#include "gateway/api/mcp/mcp.h"
#include "gateway/api/media/routes.h"
#include "gateway/api/search/routes.h"
#include "gateway/base/installation.h"
#include "gateway/base/master_key.h"
#include "gateway/execution/allowed_hosts.h"
#include "gateway/execution/billed_code_runner.h"
#include "gateway/execution/remote/remote_sandboxes.h"
#include "gateway/execution/sandbox_settings.h"
#include "gateway/execution/storage/data_disk.h"
#include "gateway/http/server.h"
#include "gateway/main/status_routes.h"
#include "gateway/providers/calls/provider_calls.h"
#include "router/sources/checked_table.h"
#include "router/sources/live_catalogue.h"

namespace sandgate {
namespace {

std::string local_url(std::string host, int port, bool has_tls) {
  if (host == "0.0.0.0" || host == "::") {
    host = "127.0.0.1";
  }
  return fmt::format("{}://{}:{}", has_tls ? "https" : "http",
                     host.contains(':') ? "[" + host + "]" : host, port);
}

// Each stream needs a descriptor for its client and some for its provider.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

Result<std::unique_ptr<credits::Billing>> open_billing(credits::BillingOptions options,
                                                       const storage::Site& site,
                                                       Database& database, DiskSpace& disk) {
  options.node_id = site.node_id;
  options.is_only_node = !site.has_postgres;
  if (!site.has_postgres) {
    options.check_storage = [&disk] { return disk.check_ledger(); };
  }
  return credits::Billing::open(database, system_clock(), std::move(options));
}

void add_gauges(base::Metrics& metrics, const credits::Billing& billing,
                upstream::ProviderCalls& calls) {
  metrics.add_gauge("shortfalls", "Charges above their holds since the start",
                    [&billing] { return billing.shortfalls().count; });
  metrics.add_gauge("shortfall_nanocredits", "What the operator paid for them",
                    [&billing] { return billing.shortfalls().amount; });
  metrics.add_gauge("provider_calls_open", "Calls to providers under way",
                    [&calls] { return calls.transport().transfers_under_way(); });
}

void describe_sandboxes(executor::Sandboxes& sandboxes, const executor::Settings& settings,
                        std::vector<std::string>& lines) {
  if (const Status available = sandboxes.available(); !available) {
    lines.push_back("Chat works, but " + available.error().message + ".");
  }
  if (settings.backend == executor::Backend::kE2b) {
    lines.emplace_back(
        "Code runs at a remote service (sandbox.backend). Its files and secrets go there in the "
        "clear.");
  } else if (settings.packages.enabled && settings.packages.left_out_a_credential) {
    lines.emplace_back(
        "The URL of this machine's pip or npm registry has a credential, which Sandgate does not "
        "use. To let every user install with it, put the URL in [sandbox.packages].");
  }
}

Status reload(const Settings& settings, catalogue::LiveCatalogue& models, router::Router& router,
              http::Server& server) {
  TRY(const auto put_models_in_force, models.prepare_reload(settings.model_rows));
  TRY(const catalogue::StoredRows stored, models.store().rows());
  TRY_OK(routing::check_table(settings.routing, settings.model_rows, stored));
  server.renew_certificate(settings.http.tls);
  log::set_level(settings.log_level);
  put_models_in_force();
  router.set_table(settings.routing);
  return {};
}

}  // namespace

Status run_server(const Settings& settings,
                  const std::function<void(const Reload&)>& wait_for_stop) {
  const storage::Site site{.data_folder = settings.data_folder,
                           .has_postgres = !base::database_url().empty(),
                           .has_bucket = !settings.storage.s3.bucket.empty(),
                           .node_id = new_id("node")};
  base::Metrics metrics;
  base::Greeting greeting;
  http::MemoryBudget memory(settings.http.memory_budget_bytes);
  http::Routes routes;
  std::atomic<bool> is_out_of_time = false;
  const auto must_stop = [&is_out_of_time] { return is_out_of_time.load(); };

  // All that can fail for a simple cause comes before the database, because a first start makes
  // keys that are shown only once. The executor starts before this process holds any key.
  TRY(const Fd folder_lock, base::claim_data_folder(site.data_folder));
  if (!settings.providers.environment_faults.empty()) {
    return fail(Code::kInvalid, join(settings.providers.environment_faults, "\n"));
  }
  TRY(const auto disk, storage::open_data_disk(site, settings.credits.min_free_disk_bytes));
  std::unique_ptr<Database> database;  // Opened below. The sandboxes ask it only for a run.
  const executor::Settings sandbox_settings = execution::placed_in_installation(
      settings.sandbox, site.data_folder, settings.master_key_file, *disk);
  const auto hosts_of = [&database](const std::string& account_id) {
    return execution::AllowedHosts(*database).of(account_id);
  };
  const auto sandboxes =
      sandbox_settings.backend == executor::Backend::kE2b
          ? remote::start_remote_sandboxes(sandbox_settings, hosts_of, site.data_folder)
          : executor::start_sandboxes(sandbox_settings, hosts_of);
  raise_descriptor_limit();
  TRY(const auto server, http::Server::bind(settings.address.host, settings.address.port,
                                            settings.http, memory, metrics));
  const std::string url =
      local_url(settings.address.host, server->port(), settings.http.tls != nullptr);
  const std::string public_url = settings.public_url.empty() ? url : settings.public_url;

  // Stored state and money.
  TRY(database, base::open_database(site.data_folder, base::IfMissing::kCreate, disk.get()));
  TRY(const base::OpenedKeyring opened, base::open_keyring(*database, settings.master_key_file));
  Keyring& keyring = *opened.keyring;
  if (opened.made_key_file) {
    greeting.lines.push_back(fmt::format(
        "Master key: {}. Back it up, apart from the data: without it nothing can be decrypted.",
        settings.master_key_file));
  }
  TRY(const auto billing, open_billing(settings.credits.billing, site, *database, *disk));
  const auto billing_upkeep = start_chore("billing", kSecond, [&] { return billing->maintain(); });
  credits::Accounts accounts(*database);
  requests::RequestLog request_log(*database, settings.request_log);
  routes.request_log = &request_log;

  // Models.
  TRY_OK(catalogue::CatalogueStore(*database).take_over_file(site.data_folder));
  TRY(const auto models,
      catalogue::LiveCatalogue::open(*database, settings.model_rows, greeting.lines));
  TRY(const auto calls,
      upstream::ProviderCalls::start(settings.providers, *database, keyring, must_stop));
  TRY_OK(router::check_model_names(settings.routing, models->catalogue()));
  router::Router router(models->catalogue(), settings.routing);
  TRY(const auto learning, router::Learning::open(*database));
  catalogue::Upkeep model_upkeep(*database, *models, settings.feed);

  // Code and its files.
  TRY(const auto storage, storage::WorkspaceStorage::open(settings.storage, site, *database,
                                                          keyring, *sandboxes, *disk));
  executor::Workspaces& workspaces = storage->workspaces();
  execution::WorkspaceAccess access(*database, workspaces);
  execution::SecretStore secrets(*database, keyring);
  const auto runner = execution::make_code_runner(
      {*sandboxes, *billing, workspaces, access, secrets, *database, keyring},
      settings.price_per_second, sandbox_settings.idle);
  const workspace::Options& workspace_options = settings.storage.workspaces;
  execution::FileStore files(*database, keyring, workspaces,
                             {workspace_options.quota.bytes, workspace_options.quota.entries});
  execution::Containers containers({*database, keyring, workspaces, access, files, *runner},
                                   workspace_options.store.temporary_lifetime);
  TRY(const auto machines,
      execution::Machines::open({*sandboxes, workspaces, *billing, secrets, *database, keyring,
                                 sandbox_settings, settings.price_per_second, site.node_id,
                                 !site.has_postgres}));

  // The way of a request.
  pipeline::ToolServers tool_servers(*database, keyring);
  const auto pipeline = pipeline::make_pipeline(
      settings.pipeline,
      {*database, *billing, models->catalogue(), router, *learning, calls->upstream(), *runner,
       files, containers, tool_servers, metrics, must_stop},
      keyring);

  // The API.
  api::ResponseStore responses(*database, keyring, system_clock(), settings.responses.duration,
                               settings.responses.bytes_per_user);
  const api::ModelSources sources{models->catalogue(), calls->upstream(), billing->tariff()};
  const api::CodeParts code{*billing, *runner, workspaces, access, secrets, files, containers};
  routes.authenticators.push_back(accounts::key_authenticator(*database, settings.credits));
  api::add_chat_completions_routes(*pipeline, routes);
  api::add_messages_routes(*pipeline, settings.storage.workspaces.store.temporary_lifetime, routes);
  api::add_responses_routes(*pipeline, responses, containers.files(), public_url, routes);
  api::add_embeddings_route(*pipeline, sources, routes);
  api::add_model_routes(sources, routes);
  api::add_search_route(*pipeline, routes);
  api::add_image_routes(*pipeline, files, routes);
  api::add_transcription_routes(*pipeline, routes);
  api::add_speech_route(*pipeline, routes);
  api::add_moderation_route(*pipeline, routes);
  routes.explain_missing = api::explain_unserved;
  api::add_execution_routes(code, routes);
  api::add_workspace_routes(code, workspace_options.quota.bytes, routes);
  api::add_file_routes(code, workspace_options.quota.bytes, routes);
  api::add_container_routes(code, workspace_options.quota.bytes, routes);
  api::add_secret_routes(code, routes);
  api::add_mcp_routes(code, routes);
  api::e2b::add_routes(*machines, *billing, workspace_options.quota.bytes, routes);

  // The operator's routes.
  add_status_routes(*database, *billing, metrics, routes);
  add_gauges(metrics, *billing, *calls);
  metrics.add_gauge("request_notes_dropped",
                    "Requests that the log or the collector of traces did not get",
                    [&request_log] { return request_log.dropped(); });
  accounts::add_routes(*database, [&request_log] { request_log.catch_up(); }, routes);
  payments::Shop shop(*database, settings.payments, public_url);
  shop.add_routes(routes);
  admin::add_host_routes(*database, routes);
  admin::add_tool_server_routes(*database, tool_servers, routes);
  upstream::add_admin_routes(
      routes, {calls->providers(), calls->keys(), calls->transport(), calls->policy(), accounts});
  catalogue::add_routes({*database, *models, model_upkeep, router, calls->upstream()}, routes);
  const routing::Parts routing_parts{*database, models->catalogue(), router,
                                     *learning, calls->upstream(),   request_log};
  routing::add_routes(routing_parts, routes);
  routing::add_preference_routes(routing_parts, routes);
  routing::add_feedback_route(routing_parts, routes);
  TRY_OK(accounts::make_first_keys(*database, settings.credits, greeting));
  calls->describe(greeting.lines);
  describe_sandboxes(*sandboxes, sandbox_settings, greeting.lines);

  // The web chat.
  web::WebChat web_chat(
      settings.web, *database, keyring,
      {*pipeline, *runner, *billing, workspaces, request_log, *learning, tool_servers},
      site.node_id, public_url);
  if (settings.web.is_enabled) {
    TRY_OK(web_chat.serve(routes, greeting));
  }

  // Work in the background.
  const auto disk_upkeep = storage::keep_room_on(*disk, site);
  const auto response_expiry = api::keep_removing_expired(responses, settings.responses);
  const auto file_expiry =
      start_chore("file_expiry", 5 * kSecond, [&] { return files.remove_expired(); });
  const auto container_expiry =
      start_chore("container_expiry", 5 * kSecond, [&] { return containers.remove_expired(); });
  const accounts::Chores account_chores(
      *database, keyring, settings.credits,
      {[&](const std::string& user_id) { return machines->erase_user(user_id); },
       [&](const std::string& user_id) { return files.erase_user(user_id); },
       [&](const std::string& user_id) { return containers.erase_user(user_id); },
       [&](const std::string& user_id) { return workspaces.erase_user(user_id); },
       [&](const std::string& user_id) { return secrets.erase_user(user_id); },
       [&](const std::string& user_id) { return pipeline->erase_user(user_id); },
       [&](const std::string& user_id) { return responses.remove_all_of(user_id); },
       [&](const std::string& user_id) { return request_log.erase_user(user_id); },
       [&](const std::string&) { return tool_servers.erase_those_of_deleted_accounts(); },
       [&](const std::string& user_id) { return web_chat.erase_user(user_id); }});

  server->start(routes);
  base::greet(greeting, site.data_folder, url);
  wait_for_stop([&](const Settings& changed) { return reload(changed, *models, router, *server); });
  log::info("stopping");
  server->drain([&is_out_of_time] { is_out_of_time = true; });
  return {};
}

}  // namespace sandgate
