// The stored catalogue, for commands that also run before an installation's first start.
#pragma once

#include "gateway/base/command.h"
#include "router/sources/catalogue_store.h"

namespace sandgate::cli {

bool is_installed(const Invocation& call);
// Makes the database if there is none.
Result<std::unique_ptr<Database>> open_catalogue_database(const Invocation& call);
// Empty if there is no installation yet.
Result<catalogue::StoredRows> read_stored_rows(const Invocation& call);

}  // namespace sandgate::cli
