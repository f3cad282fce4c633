// A form with one part named `file`, which goes to the storage as it arrives.
#pragma once

#include <string>
#include <string_view>

#include "gateway/execution/files/file_store.h"
#include "gateway/http/exchange.h"
#include "gateway/http/form.h"

namespace sandgate::api {

class FormUpload {
 public:
  explicit FormUpload(http::Exchange& exchange) : exchange_(exchange) {}

  // Reading it reads the whole form. A form without a file gives no bytes.
  execution::IncomingFile file();

  // The rest is known once the file has been read.
  [[nodiscard]] bool has_file() const { return has_file_; }
  [[nodiscard]] std::string_view field(std::string_view name) const { return form_.text(name); }
  // Fit to be the name of a file in a workspace.
  [[nodiscard]] std::string filename() const;
  [[nodiscard]] std::string mime() const;

 private:
  http::Exchange& exchange_;
  http::Form form_;
  bool has_file_ = false;
  std::string first_bytes_;
};

}  // namespace sandgate::api
