// The parsers of E2B's protocol, in both directions, and of the requests that carry secrets.
#include "common/crypto.h"
#include "common/text.h"
#include "gateway/api/e2b/options.h"
#include "gateway/execution/egress/substitution.h"
#include "gateway/execution/remote/entry_line.h"
#include "gateway/execution/remote/events.h"
#include "gateway/http/envelopes.h"
#include "gateway/http/gzip.h"
#include "tests/fuzz/targets.h"

namespace sandgate::fuzz {
namespace {

constexpr std::size_t kLimit = 1000;

// What was read, written out again.
std::string envelopes_in(std::string_view bytes, std::size_t piece_size) {
  http::EnvelopeReader reader(kLimit);
  std::string found;
  const auto keep = [&found](std::uint8_t flags, std::string_view content) {
    CHECK_INVARIANT(content.size() <= kLimit);
    found += http::envelope(flags, content);
    return Status();
  };
  for (std::size_t at = 0; at < bytes.size() && reader.feed(bytes.substr(at, piece_size), keep);) {
    at += piece_size;
  }
  return found;
}

}  // namespace

void envelopes(std::string_view bytes) {
  const std::string found = envelopes_in(bytes, 1);
  CHECK_INVARIANT(bytes.starts_with(found) && found == envelopes_in(bytes, bytes.size()));
}

void gzip(std::string_view bytes) {
  constexpr std::int64_t kMaxBytes = 200'000;
  const auto unpack = [bytes](std::size_t cut) {
    std::string plain;
    const auto source = [&](const http::BodySink& sink) -> Status {
      TRY_OK(sink(bytes.substr(0, cut)));
      return sink(bytes.substr(cut));
    };
    const Status unpacked = http::gunzip(source, kMaxBytes, [&plain](std::string_view piece) {
      plain += piece;
      return Status();
    });
    CHECK_INVARIANT(std::ssize(plain) <= kMaxBytes);
    return unpacked ? std::optional(plain) : std::nullopt;
  };
  CHECK_INVARIANT(unpack(0) == unpack(bytes.size() / 2));
}

void e2b_request(std::string_view bytes) {
  const executor::Settings settings;
  const Json body = Json::parse(bytes).value_or(Json());
  if (const auto options = api::e2b::parse_options(body, settings)) {
    CHECK_INVARIANT(options->timeout >= 0 && options->timeout <= settings.machines.max_timeout);
    CHECK_INVARIANT(options->memory_bytes <= settings.max_memory_bytes);
    CHECK_INVARIANT(!options->only_hosts || executor::parse_host_rules(*options->only_hosts));
  }
  const std::string spelt = percent_encode(percent_encode(bytes));
  CHECK_INVARIANT(api::e2b::matches_filter(Json::object({{bytes, bytes}}), spelt + "=" + spelt));
  (void)api::e2b::matches_filter(body["metadata"], bytes);
}

void remote_reply(std::string_view bytes) {
  const executor::RunObserver observer;
  remote::EventReader events(executor::Language::kBash, observer);
  events.feed(bytes);
  events.feed("\n");
  CHECK_INVARIANT(events.exit_code >= 0 && events.exit_code <= UINT8_MAX);
  if (const auto file = remote::parse_entry_line(bytes)) {
    std::string line = remote::entry_line(remote::kind_letter(file->kind), *file,
                                          static_cast<std::size_t>(file->size));
    line.pop_back();
    CHECK_INVARIANT(remote::parse_entry_line(line).value().path == file->path);
  }
}

// No value may change where a head or one of its lines ends.
void substitution(std::string_view bytes) {
  const egress::BoundSecrets secrets{{.name = "A", .placeholder = "sga", .value = "a b\"&=sgb"},
                                     {.name = "B", .placeholder = "sgb", .value = "x\r\nHost: y"}};
  auto head = egress::parse_message_head(bytes);
  if (!head) {
    return;
  }
  const std::size_t count = head->fields.headers.size();
  const std::size_t words = split(head->first_line, ' ').size();
  if (egress::substitute_in_head(*head, secrets)) {
    CHECK_INVARIANT(egress::parse_message_head(head->text()).value().fields.headers.size() ==
                    count);
    CHECK_INVARIANT(split(head->first_line, ' ').size() == words);
  }
  std::string body(bytes.substr(bytes.find("\r\n\r\n") + 4));
  const bool was_json = Json::parse(body).has_value();
  const std::string_view type = head->fields.header("Content-Type");
  egress::substitute_in_body(body, type, secrets);
  CHECK_INVARIANT(!was_json || type != "application/json" || Json::parse(body));
}

}  // namespace sandgate::fuzz
