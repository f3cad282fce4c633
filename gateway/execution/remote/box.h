// One sandbox at the remote service. It lives on a short lease, so that it ends by itself if this
// server dies, and is paused while it is idle.
#pragma once

#include <mutex>

#include "common/periodic.h"
#include "gateway/execution/remote/service.h"

namespace sandgate::remote {

constexpr std::string_view kRemoteFolder = "/mnt/data";

// For one thread at a time. Destruction kills it.
class Box {
 public:
  enum class Port : std::uint16_t { kAgent = 49'983, kInterpreter = 49'999 };

  // Its code can reach only `hosts`. `metadata` lets a later server find it.
  static Result<std::unique_ptr<Box>> create(Service& service, const Json& metadata,
                                             const std::vector<std::string>& hosts,
                                             Millis retention);
  Box(const Box&) = delete;
  Box& operator=(const Box&) = delete;
  ~Box();

  // Calls go between these two.
  Status wake();
  void rest();

  [[nodiscard]] Result<std::unique_ptr<Reply>> post(
      Port port, std::string path, std::string body,
      std::string content_type = "application/json") const;
  [[nodiscard]] Status upload(const std::string& path, std::string content) const;

 private:
  explicit Box(Service& service) : service_(service) {}

  void take_tokens(const Json& described);
  void keep_up();
  [[nodiscard]] Json lease() const;

  Service& service_;
  std::string id_;
  std::string domain_;
  std::string access_token_;
  std::string traffic_token_;

  std::mutex mutex_;
  bool is_paused_ = false;
  Millis pause_at_ = INT64_MAX;
  Millis renew_at_ = 0;
  std::unique_ptr<Periodic> upkeep_;
};

}  // namespace sandgate::remote
