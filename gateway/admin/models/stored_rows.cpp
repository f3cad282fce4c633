#include "gateway/admin/models/stored_rows.h"

#include "common/fd.h"
#include "gateway/base/installation.h"

namespace sandgate::cli {

bool is_installed(const Invocation& call) {
  return !base::database_url().empty() || path_exists(base::sqlite_path(call.data_folder)) ||
         path_exists(catalogue::file_of_first_release(call.data_folder));
}

Result<std::unique_ptr<Database>> open_catalogue_database(const Invocation& call) {
  TRY_OK(make_private_folder(call.data_folder));
  TRY(std::unique_ptr<Database> database,
      base::open_database(call.data_folder, base::IfMissing::kCreate));
  TRY_OK(catalogue::CatalogueStore(*database).take_over_file(call.data_folder));
  return database;
}

Result<catalogue::StoredRows> read_stored_rows(const Invocation& call) {
  if (!is_installed(call)) {
    return catalogue::StoredRows();
  }
  TRY(const std::unique_ptr<Database> database, open_catalogue_database(call));
  return catalogue::CatalogueStore(*database).rows();
}

}  // namespace sandgate::cli
