// The Exchange of a real connection.
#pragma once

#include "gateway/http/budget.h"
#include "gateway/http/exchange.h"
#include "gateway/http/request.h"
#include "gateway/http/settings.h"

namespace sandgate::http {

class SocketExchange : public Exchange {
 public:
  using Parameters = std::vector<std::pair<std::string_view, std::string>>;

  SocketExchange(Connection& connection, RequestHead head, const Settings& settings,
                 MemoryBudget& budget);

  // The steps before the handler, in their order.
  Status check_framing();
  void set_parameters(Parameters parameters) { parameters_ = std::move(parameters); }
  void set_caller(Caller caller) { caller_ = std::move(caller); }
  Status read_tags_header();
  Status limit_body(std::int64_t max_bytes, bool takes_gzip);

  // Ends the reply as the handler's outcome demands.
  void conclude(const Status& outcome);
  // Sends what is left of it. True if the connection can take another request.
  bool finish();
  [[nodiscard]] bool has_small_body() const;
  [[nodiscard]] int status() const { return status_; }

  [[nodiscard]] const std::string& method() const override { return head_.method; }
  [[nodiscard]] const std::string& path() const override { return head_.path; }
  [[nodiscard]] const std::string& parameter(std::string_view name) const override;
  [[nodiscard]] std::string query(std::string_view name) const override;
  [[nodiscard]] std::vector<std::string> query_values(std::string_view name) const override;
  [[nodiscard]] std::vector<std::string> query_names() const override;
  [[nodiscard]] std::vector<std::string> header_names() const override;
  [[nodiscard]] std::string_view header(std::string_view name) const override;
  [[nodiscard]] const std::string& request_id() const override { return request_id_; }
  [[nodiscard]] std::string client_address() const override;
  [[nodiscard]] bool is_secure() const override;
  [[nodiscard]] const Caller& caller() const override { return caller_; }
  void offer_tag(std::string_view name, std::string_view value) override;
  Status stream_body(const std::function<Status(std::string_view)>& receive) override;
  Result<std::string> read_body() override;
  void set_header(std::string_view name, std::string_view value) override;
  void send(int status, std::string_view content_type, std::string_view body) override;
  void begin_stream(std::string_view content_type, std::optional<std::int64_t> length) override;
  void allow_slow_reader(Millis patience) override { connection_.set_write_timeout(patience); }
  bool write(std::string_view bytes) override;
  [[nodiscard]] bool has_replied() const override { return status_ != 0; }
  bool client_left() override;
  [[nodiscard]] Error explain(Error error) const override;
  MemoryShare& memory() override;

 private:
  std::string reply_head(int status, std::string_view content_type,
                         std::optional<std::int64_t> length);
  [[nodiscard]] std::string joined_header(std::string_view wanted) const;
  void send_error(const Error& error);
  [[nodiscard]] bool wants_body() const { return head_.method != "HEAD"; }

  Connection& connection_;
  RequestHead head_;
  const Settings& settings_;
  MemoryBudget& budget_;
  std::optional<MemoryShare> memory_;  // Made on first use, when the caller is known.
  std::string request_id_;
  Parameters parameters_;
  Caller caller_;
  Tags own_tags_;  // Those that the request itself has named.
  Framing framing_;
  std::int64_t max_body_bytes_ = 0;
  bool has_unread_input_ = true;
  bool keep_alive_;
  Millis next_peer_check_;

  std::vector<RequestHead::Header> reply_headers_;
  int status_ = 0;
  bool is_chunked_ = false;
  std::int64_t promised_bytes_ = 0;  // What is left of a stream's stated length.
};

}  // namespace sandgate::http
