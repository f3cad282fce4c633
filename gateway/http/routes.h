// The table of routes. Filled in before the server starts, and read-only from then on.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/request_notes.h"
#include "gateway/http/exchange.h"

namespace sandgate::http {

// Checked before the body is read.
enum class Access : std::uint8_t {
  kPublic,
  kUser,  // A caller with an account.
  kAdmin,
};

// An error returned before the reply began is sent in the shape of the dialect that was called.
using Handler = std::function<Status(Exchange&)>;

// Returns nothing if the request has no credentials of its kind, and an error for bad ones. It
// may run on a loop.
using Authenticator = std::function<Result<std::optional<Caller>>(Exchange&)>;

// Of routes that follow another's specification, and so are left out of /openapi.json.
struct Protocol {
  Authenticator authenticate;  // In place of the server's own, unless it is empty.
  std::function<void(Exchange&, const Error&)> send_error;  // Likewise.
};

struct Route {
  static constexpr std::int64_t kSmallBody = std::int64_t{1024} * 1024;
  static constexpr std::int64_t kPromptBody = -1;  // Stands for the setting server.max_body_mb.

  std::string method;   // A GET route also answers HEAD.
  std::string pattern;  // "/v1/workspaces/{name}/files/{path...}"; "..." takes the rest.
  Access access = Access::kAdmin;
  std::string summary;  // One line for /openapi.json.
  Handler handler;
  std::int64_t max_body_bytes = kSmallBody;
  bool takes_gzip = false;  // The limit then holds for the unpacked body too.
  std::shared_ptr<const Protocol> protocol;
  // The handler keeps the rules of common/event_loop.h. Any other gets a thread, and so does this
  // one if the body is large.
  bool runs_on_loop = false;
};

inline Route on_loop(Route route) {
  route.runs_on_loop = true;
  return route;
}

struct Routes {
  void add(Route route) { table.push_back(std::move(route)); }

  std::vector<Route> table;                   // The first match wins.
  std::vector<Authenticator> authenticators;  // The first that finds credentials decides.
  // Asked about a request that no route takes, for a better error than "no such route".
  std::function<std::optional<Error>(std::string_view method, std::string_view path)>
      explain_missing;
  RequestSink* request_log = nullptr;
};

}  // namespace sandgate::http
