// The routes with which the page shows files.
#pragma once

#include <string>

#include "common/json_fields.h"
#include "gateway/http/routes.h"
#include "gateway/web/kept_files.h"

namespace sandgate::web {

class FileRoutes {
 public:
  FileRoutes(execution::CodeRunner& runner, ConversationStore& store, KeptFiles& kept)
      : runner_(&runner), store_(&store), kept_(&kept) {}

  // This object must outlive the routes.
  void add_routes(http::Routes& routes);

 private:
  Status send_copy(http::Exchange& exchange, const Conversation& conversation);
  Status send_excerpt(http::Exchange& exchange, const Conversation& conversation);
  Status mask(http::Exchange& exchange);
  Status send_preview(http::Exchange& exchange);
  Result<std::string> read_copy(http::Exchange& exchange, const JsonFields& fields);
  Result<std::string> read_current(http::Exchange& exchange, const JsonFields& fields);

  execution::CodeRunner* runner_;
  ConversationStore* store_;
  KeptFiles* kept_;
};

}  // namespace sandgate::web
