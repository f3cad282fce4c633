// The files of a response's container, as its items and annotations point to them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gateway/execution/code_runner.h"
#include "gateway/execution/files/container_files.h"
#include "gateway/http/exchange.h"

namespace sandgate::api {

class ShownFiles {
 public:
  // What is passed by reference must outlive it.
  ShownFiles(http::Exchange& exchange, execution::ContainerFiles& files, std::string public_url,
             bool embeds_images)
      : exchange_(exchange),
        files_(files),
        public_url_(std::move(public_url)),
        embeds_images_(embeds_images) {}

  void set_container(std::string id) { container_ = std::move(id); }
  [[nodiscard]] const std::string& container() const { return container_; }

  // A data URL if the client asked for that and there is room. Otherwise it needs the key.
  std::string url_of(const execution::FileInfo& image);
  // The next text cites these even if it has no link to them.
  void cite_next(const std::vector<execution::FileInfo>& made);
  Result<std::vector<Json>> citations_for(std::string_view text);

 private:
  Result<std::string> data_url_of(const execution::FileInfo& image);

  http::Exchange& exchange_;
  execution::ContainerFiles& files_;
  std::string public_url_;
  bool embeds_images_;
  std::string container_;
  std::int64_t embedded_bytes_ = 0;
  std::vector<std::string> to_cite_;
};

}  // namespace sandgate::api
