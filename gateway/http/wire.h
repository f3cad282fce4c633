// HTTP/1.1 as bytes: what we use of Boost.Beast, whose headers are too heavy to include elsewhere.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "gateway/http/request.h"

namespace sandgate::http {

// `text` ends with the empty line.
Result<RequestHead> parse_request_head(std::string_view text);

// Takes the framing off a chunked body.
class ChunkDecoder {
 public:
  struct Step {
    std::size_t used = 0;  // With 0, the same bytes have to come again with more behind them.
    std::string_view content;
    std::uint64_t announced = 0;  // The size of a chunk that begins.
  };

  ChunkDecoder();
  ~ChunkDecoder();

  Result<Step> decode(std::string_view bytes);
  [[nodiscard]] bool is_done() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

std::string format_reply_head(int status, std::span<const RequestHead::Header> headers);
// False if the connection is broken. Empty `bytes` are the last chunk.
bool write_chunk(Connection& connection, std::string_view bytes);

}  // namespace sandgate::http
