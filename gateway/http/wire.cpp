#include "gateway/http/wire.h"

#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/fields.hpp>

namespace sandgate::http {
namespace {

namespace beast = boost::beast::http;
using Fault = boost::beast::error_code;
using Length = boost::optional<std::uint64_t>;

constexpr std::size_t kMaxHeaders = 100;
constexpr std::size_t kMaxTargetBytes = 8192;
constexpr unsigned kHttp10 = 10;
constexpr unsigned kHttp11 = 11;

// Ignores all that it reads. Sizes are limited by its callers, who can name the setting.
class SilentParser : public beast::basic_parser<true> {
 public:
  SilentParser() {
    header_limit(UINT32_MAX);
    body_limit(UINT64_MAX);
  }

  std::size_t feed(std::string_view bytes, Fault& fault) {
    return put(boost::asio::buffer(bytes.data(), bytes.size()), fault);
  }

 protected:
  // NOLINTBEGIN(readability-named-parameter)
  void on_request_impl(beast::verb, std::string_view, std::string_view, int, Fault&) override {}
  void on_response_impl(int, std::string_view, int, Fault&) override {}
  void on_field_impl(beast::field, std::string_view, std::string_view, Fault&) override {}
  void on_header_impl(Fault&) override {}
  void on_body_init_impl(const Length&, Fault&) override {}
  std::size_t on_body_impl(std::string_view, Fault&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, std::string_view, Fault&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, std::string_view, Fault&) override { return 0; }
  void on_finish_impl(Fault&) override {}
  // NOLINTEND(readability-named-parameter)
};

class HeadParser : public SilentParser {
 public:
  RequestHead head;

 private:
  // A method is a label of the metrics, so only the known ones pass.
  void on_request_impl(beast::verb verb, std::string_view method, std::string_view target,
                       int version, Fault& fault) override {
    if (verb == beast::verb::unknown || target.size() > kMaxTargetBytes) {
      fault = beast::error::bad_target;
    }
    const std::size_t question = std::min(target.find('?'), target.size());
    head = {.method = std::string(method),
            .path = std::string(target.substr(0, question)),
            .query = std::string(target.substr(std::min(question + 1, target.size()))),
            .is_http_1_0 = version == kHttp10};
  }

  void on_field_impl(beast::field /*field*/, std::string_view name, std::string_view value,
                     Fault& fault) override {
    head.headers.push_back({std::string(name), std::string(value)});
    if (head.headers.size() > kMaxHeaders) {
      fault = beast::error::header_limit;
    }
  }
};

// The library would join such a line to the one before, where a proxy in front may not have.
bool has_folded_line(std::string_view text) {
  return text.contains("\n ") || text.contains("\n\t");
}

std::string_view view_of(boost::asio::const_buffer buffer) {
  return {static_cast<const char*>(buffer.data()), buffer.size()};
}

template <typename Buffers>
std::string joined(const Buffers& buffers) {
  std::string text(boost::asio::buffer_size(buffers), '\0');
  boost::asio::buffer_copy(boost::asio::buffer(text), buffers);
  return text;
}

}  // namespace

Result<RequestHead> parse_request_head(std::string_view text) {
  HeadParser parser;
  Fault fault;
  if (has_folded_line(text) || parser.feed(text, fault) != text.size() || fault) {
    return fail(Code::kInvalid,
                "The request's head is malformed, or has more than 100 headers or a target of "
                "more than 8192 bytes",
                "malformed_request");
  }
  return std::move(parser.head);
}

class ChunkDecoder::Parser : public SilentParser {
 public:
  Step step;

 private:
  void on_chunk_header_impl(std::uint64_t size, std::string_view /*extensions*/,
                            Fault& /*fault*/) override {
    step.announced = size;
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, std::string_view content,
                                 Fault& /*fault*/) override {
    step.content = content;
    return content.size();
  }
};

// The library reads a body only behind a head. The real one may be a reply's, or long gone.
ChunkDecoder::ChunkDecoder() : parser_(std::make_unique<Parser>()) {
  Fault fault;
  parser_->feed("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", fault);
}

ChunkDecoder::~ChunkDecoder() = default;

Result<ChunkDecoder::Step> ChunkDecoder::decode(std::string_view bytes) {
  Fault fault;
  parser_->step = {};
  parser_->step.used = parser_->feed(bytes, fault);
  if (fault && fault != beast::error::need_more) {
    return fail(Code::kInvalid, "The request's chunks are malformed: " + fault.message(),
                "malformed_request");
  }
  return parser_->step;
}

bool ChunkDecoder::is_done() const { return parser_->is_done(); }

std::string format_reply_head(int status, std::span<const RequestHead::Header> headers) {
  constexpr std::size_t kLongestValue = 65'000;  // The library throws for 64 KiB.
  beast::fields fields;
  for (const auto& [name, value] : headers) {
    fields.insert(name, std::string_view(value).substr(0, kLongestValue));
  }
  return joined(beast::fields::writer(fields, kHttp11, status).get());
}

bool write_chunk(Connection& connection, std::string_view bytes) {
  if (bytes.empty()) {
    return connection.write({joined(beast::make_chunk_last())});
  }
  return connection.write(
      {joined(beast::chunk_header(bytes.size())), bytes, view_of(*beast::chunk_crlf().begin())});
}

}  // namespace sandgate::http
