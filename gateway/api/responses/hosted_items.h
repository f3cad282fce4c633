// OpenAI's items for searches and generated images: written for any vendor's work, and read when a
// client sends them back.
#pragma once

#include <string_view>
#include <vector>

#include "gateway/api/dialect/fields.h"
#include "gateway/api/responses/output.h"

namespace sandgate::api {

bool is_hosted_item(const Json& item);
Status read_hosted_item(const JsonFields& item, std::vector<chat::Message>& messages);

// One item shows a call and its result, and calls can overlap. So each is written when it ends.
class HostedItems {
 public:
  // `output` and `tools` must outlive it.
  HostedItems(ResponsesOutput& output, const ClientTools& tools, const ParsedChat& parsed)
      : output_(output),
        tools_(tools),
        shows_sources_(parsed.search_sources),
        shows_results_(parsed.search_results) {}

  // A hosted call or result.
  void add(const chat::Part& part);
  // Writes the calls that got no result as failed.
  void flush();

 private:
  // `own` is OpenAI's item if OpenAI did the work, and null otherwise.
  void write(const chat::HostedCall& call, const chat::HostedResult& result, const Json& own);
  void write_search(const chat::HostedCall& call, const chat::HostedResult& result,
                    const Json& own);
  void write_image(const chat::HostedCall& call, const chat::HostedResult& result, const Json& own);
  void write_tool_search(const chat::HostedCall& call, const chat::HostedResult& result);
  // Announces the item, and returns it with its id and its last status.
  Json open(std::string_view id_prefix, Json item, const chat::HostedResult& result);

  ResponsesOutput& output_;
  const ClientTools& tools_;
  bool shows_sources_;
  bool shows_results_;
  std::vector<chat::Part> running_;
};

}  // namespace sandgate::api
