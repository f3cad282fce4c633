#include "gateway/http/client/http2_connection.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>

#include "common/text.h"

namespace sandgate::http {
namespace {

// A broken connection cuts this many answers at most.
constexpr std::uint32_t kMostStreams = 100;
constexpr std::uint32_t kStreamWindowBytes = 256 * 1024;
constexpr std::size_t kReadBytes = 16384;
// Shorter than a provider or a NAT would keep an idle connection.
constexpr Millis kIdleLife = 30 * kSecond;

using Field = std::pair<std::string, std::string>;

std::string_view text_at(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

std::vector<Field> fields_of(const PendingCall& call, const Http2Origin& origin) {
  std::vector<Field> fields = {{":method", call.body.empty() ? "GET" : "POST"},
                               {":scheme", "https"},
                               {":authority", origin.authority},
                               {":path", origin.base_path + call.path}};
  for (const std::string_view line : call.header_lines) {
    const std::size_t colon = line.find(':');
    Field field(to_lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
    if (field.first == "host") {
      fields[2].second = std::move(field.second);
    } else if (!field.second.empty() && field.first != "connection") {
      fields.push_back(std::move(field));
    }
  }
  if (!call.body.empty()) {
    fields.emplace_back("content-length", std::to_string(call.body.size()));
  }
  return fields;
}

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& of(void* self) { return *static_cast<Http2Connection*>(self); }

  static ssize_t read_body(nghttp2_session* /*session*/, std::int32_t id, std::uint8_t* into,
                           std::size_t room, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                           void* self) {
    Stream* stream = of(self).find(id);
    if (stream == nullptr) {
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    const std::size_t count = stream->unsent.copy(reinterpret_cast<char*>(into), room);
    stream->unsent.remove_prefix(count);
    *flags |= stream->unsent.empty() ? NGHTTP2_DATA_FLAG_EOF : NGHTTP2_DATA_FLAG_NONE;
    return static_cast<ssize_t>(count);
  }

  static int on_frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    if (Stream* stream = of(self).find(frame->hd.stream_id)) {
      stream->was_sent = true;
      stream->transfer->note_sent();
    }
    return 0;
  }

  static int on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                      const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                      std::size_t value_size, std::uint8_t /*flags*/, void* self) {
    Stream* stream = of(self).find(frame->hd.stream_id);
    if (stream == nullptr) {
      return 0;
    }
    std::string line(text_at(name, name_size));
    if (line == ":status") {
      stream->status = static_cast<int>(parse_int(text_at(value, value_size)).value_or(0));
      stream->transfer->add_header_line("HTTP/2");
    } else {
      stream->transfer->add_header_line(line.append(": ").append(text_at(value, value_size)));
    }
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    Http2Connection& connection = of(self);
    const std::uint8_t type = frame->hd.type;
    connection.has_settings_ = connection.has_settings_ || type == NGHTTP2_SETTINGS;
    connection.is_retired_ = connection.is_retired_ || type == NGHTTP2_GOAWAY;
    Stream* stream = connection.find(frame->hd.stream_id);
    if (stream != nullptr && (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA)) {
      stream->transfer->call.reset();
      stream->transfer->note_status(stream->status);
      stream->is_whole = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    }
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                     const std::uint8_t* bytes, std::size_t size, void* self) {
    nghttp2_session_consume_connection(session, size);
    if (Stream* stream = of(self).find(id)) {
      stream->transfer->add_bytes(text_at(bytes, size));
      stream->unacknowledged += size;
      if (stream->transfer->has_room()) {
        of(self).resume(*stream->transfer);
      }
    }
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                      void* self) {
    of(self).close_stream(id, code == NGHTTP2_REFUSED_STREAM, nghttp2_http2_strerror(code));
    return 0;
  }
};

Http2Connection::Http2Connection(const Http2Origin& origin, Http2Owner& owner)
    : origin_(origin), owner_(owner) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  CHECK_INVARIANT(nghttp2_session_callbacks_new(&callbacks) == 0 &&
                  nghttp2_option_new(&options) == 0);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::on_frame_sent);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_field);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::on_frame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);
  nghttp2_option_set_no_auto_window_update(options, 1);
  CHECK_INVARIANT(nghttp2_session_client_new2(&session_, callbacks, this, options) == 0);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);

  const std::array<nghttp2_settings_entry, 2> settings = {
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0,
                                        kMostStreams * kStreamWindowBytes);
}

Http2Connection::~Http2Connection() { nghttp2_session_del(session_); }

void Http2Connection::serve(Connection& connection) {
  fiber_ = Fiber::current();
  const auto is_needed = [this] {
    return !streams_.empty() || (!is_retired_ && steady_ms() < last_use_ + kIdleLife);
  };
  while (send_frames(connection) && is_needed() && nghttp2_session_want_read(session_) != 0) {
    const Result<std::string_view> piece = connection.read_some(kReadBytes, 0);
    if (piece) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(piece->data());
      if (nghttp2_session_mem_recv(session_, bytes, piece->size()) < 0) {
        break;
      }
    } else if (piece.error().code != Code::kTooSlow) {
      break;
    } else if (!std::exchange(has_orders_, false)) {
      fiber_->park(steady_ms() + kIdleLife);
    }
  }
  is_retired_ = true;
  while (!streams_.empty()) {
    const auto& [id, stream] = *streams_.begin();
    close_stream(id, !stream.was_sent, "The HTTP/2 connection was lost");
  }
}

bool Http2Connection::send_frames(Connection& connection) {
  const std::uint8_t* bytes = nullptr;
  ssize_t size = 0;
  do {
    size = nghttp2_session_mem_send(session_, &bytes);
  } while (size > 0 && connection.write({text_at(bytes, size)}));
  return size == 0 && connection.flush();
}

void Http2Connection::wake() {
  has_orders_ = true;
  if (fiber_ != nullptr) {
    fiber_->wake();
  }
}

void Http2Connection::retire() {
  is_retired_ = true;
  wake();
}

std::int64_t Http2Connection::free_places() const {
  const std::uint32_t allowed =
      nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  const std::int64_t places = has_settings_ && !is_retired_ ? std::min(allowed, kMostStreams) : 0;
  return std::max<std::int64_t>(places - std::ssize(streams_), 0);
}

bool Http2Connection::begin(TransferState& transfer) {
  const PendingCall& call = *transfer.call;
  std::vector<Field> fields = fields_of(call, origin_);
  std::vector<nghttp2_nv> views;
  views.reserve(fields.size());
  for (auto& [name, value] : fields) {
    // Calls of different users share the table, so none of their values goes into it.
    views.push_back({reinterpret_cast<std::uint8_t*>(name.data()),
                     reinterpret_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NO_INDEX});
  }
  const nghttp2_data_provider body{.read_callback = Callbacks::read_body};
  const std::int32_t id = nghttp2_submit_request(session_, nullptr, views.data(), views.size(),
                                                 call.body.empty() ? nullptr : &body, nullptr);
  if (id < 0) {
    retire();
    return false;
  }
  streams_.emplace(id, Stream{.transfer = &transfer, .unsent = call.body});
  transfer.http2 = this;
  transfer.stream_id = id;
  wake();
  return true;
}

void Http2Connection::resume(TransferState& transfer) {
  Stream& stream = streams_.at(transfer.stream_id);
  nghttp2_session_consume_stream(session_, transfer.stream_id,
                                 std::exchange(stream.unacknowledged, 0));
  wake();
}

void Http2Connection::abort(TransferState& transfer) {
  // A call that never got a head may have timed out on a connection that is silently dead.
  is_retired_ = is_retired_ || streams_.at(transfer.stream_id).status == 0;
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, transfer.stream_id, NGHTTP2_CANCEL);
  close_stream(transfer.stream_id, false, "The call was cancelled");
  wake();
}

Http2Connection::Stream* Http2Connection::find(std::int32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

void Http2Connection::close_stream(std::int32_t id, bool was_refused, const char* cause) {
  const auto closed = streams_.extract(id);
  if (closed.empty()) {
    return;
  }
  last_use_ = steady_ms();
  const Stream& stream = closed.mapped();
  stream.transfer->http2 = nullptr;
  if (was_refused && stream.transfer->call) {
    owner_.send_another_way(*stream.transfer);
  } else {
    owner_.end(*stream.transfer,
               stream.is_whole ? Progress::End::kComplete : Progress::End::kBroken, cause);
  }
}

}  // namespace sandgate::http
