// Bodies with `Content-Encoding: gzip`, over zlib.
#pragma once

#include <cstdint>

#include "gateway/http/request.h"

namespace sandgate::http {

// `source` hands the packed bytes to the sink that it is given. kTooLarge once they unpack to more
// than `max_bytes`, and kInvalid if they are damaged or cut short.
Status gunzip(const std::function<Status(const BodySink&)>& source, std::int64_t max_bytes,
              const BodySink& sink);

}  // namespace sandgate::http
