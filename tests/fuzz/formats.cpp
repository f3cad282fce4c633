// The parsers of amounts, tables, HTTP bodies, manifests and the sandbox's proxy.
#include <sys/socket.h>

#include "common/text.h"
#include "credits/amount.h"
#include "credits/csv.h"
#include "credits/people_list.h"
#include "credits/topup_file.h"
#include "executor/egress/policy.h"
#include "executor/workspace/manifest.h"
#include "executor/workspace/paths.h"
#include "gateway/http/request.h"
#include "gateway/http/wire.h"
#include "tests/fuzz/targets.h"

namespace sandgate::fuzz {
namespace {

void check_amount(const Result<NanoCredits>& amount, NanoCredits least) {
  if (amount) {
    CHECK_INVARIANT(*amount >= least && *amount <= credits::kMaxAmount);
    CHECK_INVARIANT(credits::parse_signed_credits(format_credits(*amount), "x").value() == *amount);
  }
}

// A host that is let through must be spelt in one way only, and be the one that is listed.
void check_destination(const executor::Destination& destination) {
  const auto again = executor::parse_destination(destination.text(), destination.port);
  CHECK_INVARIANT(again && again->host == destination.host && again->port == destination.port);
  static const executor::EgressPolicy policy{
      .rules = {*executor::parse_host_rule("*.allowed.example")}};
  const auto made_up_resolver = [](const std::string& name) {
    CHECK_INVARIANT(name.ends_with(".allowed.example"));
    return std::vector<std::string>{"127.0.0.1"};
  };
  CHECK_INVARIANT(!executor::admit(policy, destination, made_up_resolver));
}

void check_target(std::string_view target) {
  if (const auto destination = executor::parse_destination(target, executor::kHttpsPort)) {
    check_destination(*destination);
  }
  if (const auto url = executor::parse_url(target)) {
    check_destination(url->destination);
  }
}

}  // namespace

void amounts(std::string_view bytes) {
  check_amount(credits::parse_credits(bytes, "x"), 0);
  check_amount(credits::parse_signed_credits(bytes, "x"), -credits::kMaxAmount);
  check_amount(credits::parse_spreadsheet_credits(bytes, "x"), 0);
  if (const Result<Json> value = Json::parse(bytes)) {
    check_amount(credits::credits_from_json(*value, "x"), 0);
    check_amount(credits::signed_credits_from_json(*value, "x"), -credits::kMaxAmount);
  }
}

void csv(std::string_view bytes) {
  if (const auto text = credits::decode_spreadsheet_text(bytes)) {
    CHECK_INVARIANT(is_valid_utf8(*text));
    CHECK_INVARIANT(credits::read_csv(credits::write_csv_row({"a", *text, "b"}), ',')
                        .value()
                        .at(0)
                        .cells.size() == 3);
  }
  if (const auto file = credits::read_topup_file(bytes)) {
    for (const credits::BulkRow& row : file->rows) {
      check_amount(row.transfer.amount, 0);
    }
  }
  if (const auto people = credits::read_people_list(bytes)) {
    for (const credits::ListedPerson& person : *people) {
      CHECK_INVARIANT(!person.name.empty() && is_valid_utf8(person.name));
      check_amount(person.cap.value_or(0), 0);
    }
  }
}

void http_head(std::string_view bytes) {
  const std::string text = std::string(bytes.substr(0, bytes.find("\r\n\r\n"))) + "\r\n\r\n";
  if (const auto head = http::parse_request_head(text)) {
    for (const auto& [name, value] : head->headers) {
      CHECK_INVARIANT((name + value).find_first_of("\r\n") == std::string::npos);
    }
  }
}

// The first line is the value of the framing headers, and the rest is the body.
void http_body(std::string_view bytes) {
  constexpr std::int64_t kMaxBodyBytes = 3000;
  const std::string first_line(bytes.substr(0, bytes.find('\n')));
  bytes.remove_prefix(std::min(first_line.size() + 1, bytes.size()));
  const std::string name = first_line.starts_with('c') ? "Transfer-Encoding" : "Content-Length";
  const auto framing = http::framing_of({.headers = {{name, first_line}}});
  if (!framing) {
    return;
  }
  int ends[2] = {};
  CHECK_INVARIANT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  http::Connection connection(Fd(ends[0]), kSecond, /*tls=*/nullptr);
  CHECK_INVARIANT(write_all(Fd(ends[1]).get(), bytes).has_value());
  std::int64_t received = 0;
  const Status status = http::read_framed_body(
      connection, *framing, {.max_bytes = kMaxBodyBytes, .read_timeout = kSecond},
      [&](std::string_view piece) {
        received += std::ssize(piece);
        return Status();
      });
  CHECK_INVARIANT(received <= kMaxBodyBytes && received <= std::ssize(bytes));
  CHECK_INVARIANT(!status || framing->is_chunked || received == framing->length);
}

void manifest(std::string_view bytes) {
  const auto record = workspace::decode(bytes);
  if (!record) {
    return;
  }
  const std::string encoded = workspace::encode(*record);
  CHECK_INVARIANT(workspace::encode(workspace::decode(encoded).value()) == encoded);
  workspace::Manifest manifest;
  manifest.apply(record->changes);
  CHECK_INVARIANT(manifest.usage().bytes >= 0);
  for (const auto& [path, entry] : manifest.entries()) {
    const auto reached = manifest.resolve(path);
    CHECK_INVARIANT(!reached || reached->empty() ||
                    manifest.find(*reached)->kind != executor::FileKind::kLink);
    CHECK_INVARIANT(!workspace::check_path(path) || !("/" + path + "/").contains("/../"));
    (void)workspace::link_stays_inside(path, entry.link_target);
  }
}

// Pure functions only: nothing is resolved and nothing is connected to.
void proxy(std::string_view bytes) {
  if (const auto head = executor::parse_head(bytes)) {
    check_target(head->target);
    CHECK_INVARIANT(!("\n" + to_lower(head->other_headers)).contains("\nhost:"));
  }
  check_target(bytes);
  if (const auto rule = executor::parse_host_rule(bytes)) {
    CHECK_INVARIANT(executor::parse_host_rule(rule->text()).value().text() == rule->text());
  }
  if (executor::tls_server_name(bytes)) {
    CHECK_INVARIANT(executor::tls_record_size(bytes).value() <= bytes.size());
  }
}

}  // namespace sandgate::fuzz
