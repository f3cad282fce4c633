#include "gateway/admin/models/feed.h"

#include <fmt/core.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/text.h"
#include "common/url.h"
#include "gateway/http/client/blocking_client.h"

namespace sandgate::catalogue {
namespace {

constexpr std::size_t kMaxExportBytes = 64 * kMiB;
constexpr Millis kDownloadTimeout = 2 * kMinute;
constexpr int kMaxRedirects = 5;
constexpr int kFirstErrorStatus = 400;
constexpr std::size_t kNamedDoubts = 5;

Failure download_failed(std::string_view cause) {
  return fail(Code::kUpstream, fmt::format("The export could not be fetched: {}", cause));
}

Result<std::string> download(const std::string& url, const std::atomic<bool>* is_cancelled) {
  http::BlockingClient client;
  Result<http::WholeReply> reply = client.send({.url = url,
                                                .headers = {"User-Agent: sandgate"},
                                                .timeout = kDownloadTimeout,
                                                .is_cancelled = is_cancelled,
                                                .max_reply_bytes = kMaxExportBytes,
                                                .accepts_compression = true,
                                                .max_redirects = kMaxRedirects,
                                                .wants_detailed_errors = true});
  if (!reply && reply.error().code == Code::kTooLarge) {
    return fail(Code::kTooLarge,
                fmt::format("The export is larger than {} MiB.", kMaxExportBytes / kMiB));
  }
  if (!reply) {
    return download_failed(reply.error().message);
  }
  if (reply->status >= kFirstErrorStatus) {
    return download_failed(fmt::format("The requested URL returned error: {}", reply->status));
  }
  return std::move(reply->body);
}

bool is_priced_in(const router::Rows& rows, const std::string& id) {
  const auto row = rows.models.find(id);
  return row != rows.models.end() && row->second.has("input") && row->second.has("output");
}

Status take_feed(CatalogueStore store, const std::string& source, const router::Rows& config_rows,
                 const std::atomic<bool>* is_cancelled) {
  TRY(const Json exported, read_feed(source, is_cancelled));
  TRY(const StoredRows stored, store.rows());
  const UnixMillis now = system_clock().now();
  TRY(Comparison comparison, compare_with_export(listed_rows(stored.feed), exported, now));
  TRY_OK(check_plausible(comparison, stored, config_rows));
  std::erase_if(comparison.changes, [&comparison](const Change& change) {
    return comparison.implausible.contains(change.after.id);
  });
  return save_changes(store, stored, comparison, now);
}

}  // namespace

FeedSettings FeedSettings::read(const Config& config) {
  const ConfigSection section = config.section("catalogue");
  const bool refreshes = section.flag("refresh", true);
  return {.refreshes = refreshes && environment("SANDGATE_OFFLINE").empty(),
          .source = section.text("source", "https://models.dev/api.json")};
}

Result<Json> read_feed(const std::string& source, const std::atomic<bool>* is_cancelled) {
  TRY(const std::string text,
      is_web_url(source) ? download(source, is_cancelled) : read_file(source, kMaxExportBytes));
  Result<Json> exported = Json::parse(text);
  if (!exported) {
    return fail(Code::kInvalid, "This is no models.dev export: " + exported.error().message);
  }
  return exported;
}

Status check_plausible(const Comparison& comparison, const StoredRows& stored,
                       const router::Rows& config_rows) {
  std::vector<std::string> doubts;
  for (const auto& [id, why] : comparison.implausible) {
    if (!is_priced_in(stored.admin, id) && !is_priced_in(config_rows, id)) {
      doubts.push_back(fmt::format("{}: {}", id, why));
    }
  }
  if (doubts.empty()) {
    return {};
  }
  if (const std::size_t count = doubts.size(); count > kNamedDoubts) {
    doubts.resize(kNamedDoubts);
    doubts.push_back(fmt::format("and {} more", count - kNamedDoubts));
  }
  return fail(Code::kInvalid,
              fmt::format("The export has implausible prices ({}). Set those prices yourself, or "
                          "take them with `sandgate models update --force`.",
                          join(doubts, "; ")));
}

Status save_changes(CatalogueStore store, const StoredRows& stored, const Comparison& comparison,
                    UnixMillis now) {
  router::Rows changed;
  for (const Change& change : comparison.changes) {
    const std::string& id = change.after.id;
    if (const auto earlier = stored.feed.models.find(id); earlier != stored.feed.models.end()) {
      changed.overlay(id, earlier->second);
    }
    changed.overlay(id, change.fields);
  }
  return store.save_feed(changed, now);
}

Status refresh(CatalogueStore store, const std::string& source, const router::Rows& config_rows,
               const std::atomic<bool>* is_cancelled) {
  const Status taken = take_feed(store, source, config_rows, is_cancelled);
  if (taken || (is_cancelled != nullptr && *is_cancelled)) {
    return {};
  }
  log::warn("catalogue_not_refreshed", {{"cause", taken.error().message}});
  return store.note_problem(repair_utf8(taken.error().message));
}

}  // namespace sandgate::catalogue
