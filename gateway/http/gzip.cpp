#include "gateway/http/gzip.h"

#include <zlib.h>

#include <memory>
#include <string>

namespace sandgate::http {

Status gunzip(const std::function<Status(const BodySink&)>& source, std::int64_t max_bytes,
              const BodySink& sink) {
  constexpr int kGzipOnly = MAX_WBITS + 16;
  constexpr uInt kStepBytes = 65'536;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) {
    return fail(Code::kUnavailable, "zlib is out of memory");
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  const Failure damaged = fail(Code::kInvalid, "The body is not whole gzip", "malformed_request");
  std::string room(kStepBytes, '\0');
  std::int64_t total = 0;
  bool is_whole = true;
  TRY_OK(source([&](std::string_view packed) -> Status {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream.avail_in = static_cast<uInt>(packed.size());
    for (bool has_more = !packed.empty(); has_more;) {
      stream.next_out = reinterpret_cast<Bytef*>(room.data());
      stream.avail_out = kStepBytes;
      const int outcome = inflate(&stream, Z_NO_FLUSH);
      if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
        return damaged;
      }
      const uInt size = kStepBytes - stream.avail_out;
      total += size;
      if (total > max_bytes) {
        return body_too_large(max_bytes);
      }
      if (size > 0) {
        TRY_OK(sink({room.data(), size}));
      }
      is_whole = outcome == Z_STREAM_END;
      has_more = stream.avail_in > 0 || (size == kStepBytes && !is_whole);
      if (is_whole) {
        inflateReset(&stream);  // Another member may follow.
      }
    }
    return {};
  }));
  return is_whole ? Status() : damaged;
}

}  // namespace sandgate::http
