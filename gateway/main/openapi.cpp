#include "gateway/main/openapi.h"

#include "common/embedded.h"
#include "common/text.h"
#include "gateway/base/version.h"

namespace sandgate {

EmbeddedFiles openapi_files();

namespace {

std::string_view name_of(http::Access access) {
  switch (access) {
    case http::Access::kPublic:
      return "public";
    case http::Access::kUser:
      return "user";
    case http::Access::kAdmin:
      break;
  }
  return "admin";
}

// OpenAPI has no form for a parameter that takes the rest, so "{path...}" becomes "{path}".
std::string path_of(const http::Route& route) {
  constexpr std::string_view kRest = "...";
  std::string path = route.pattern;
  if (const std::size_t rest = path.find(kRest); rest != std::string::npos) {
    path.erase(rest, kRest.size());
  }
  return path;
}

}  // namespace

Result<Json> describe_api(const http::Routes& routes) {
  TRY(Json document, Json::parse(openapi_files().front().content));
  Json served_paths = Json::object();
  for (const http::Route& route : routes.table) {
    if (route.protocol) {
      continue;
    }
    const std::string path = path_of(route);
    const std::string method = to_lower(route.method);
    const Json& written = document["paths"][path];
    Json& served = served_paths.slot(path);
    if (written.has("parameters")) {
      served.set("parameters", written["parameters"]);
    }
    Json& operation = served.set(method, written[method]);
    operation.set("summary", route.summary);
    operation.set("x-access", name_of(route.access));
  }
  document.set("paths", std::move(served_paths));
  document.slot("info").set("version", base::version());
  return document;
}

}  // namespace sandgate
