#include "common/crypto.h"
#include "gateway/providers/clouds/aws_frames.h"
#include "gateway/providers/clouds/sign_in.h"
#include "tests/support/catch.h"

namespace sandgate::providers {
namespace {

struct SetClock final : Clock {
  [[nodiscard]] UnixMillis now() const override { return time; }
  UnixMillis time = kDay;
};

struct SignInService {
  std::string token() {
    const Result<Grant> grant = sign_in.grant();
    return grant ? grant->token : grant.error().message;
  }

  SetClock clock;
  int fetches = 0;
  bool is_down = false;
  SignIn sign_in{[this](http::BlockingClient& /*client*/) -> Result<Grant> {
                   ++fetches;
                   if (is_down) {
                     return fail(Code::kUpstream, "down");
                   }
                   return Grant{.token = std::to_string(fetches), .expires_at = clock.time + kHour};
                 },
                 clock};
};

TEST_CASE("a grant is renewed shortly before it expires") {
  SignInService service;
  CHECK(service.token() == "1");
  service.clock.time += 54 * kMinute;
  CHECK(service.token() == "1");
  service.clock.time += 2 * kMinute;
  CHECK(service.token() == "2");
}

TEST_CASE("a grant serves until its end while the sign-in is down, which is not asked in a loop") {
  SignInService service;
  CHECK(service.token() == "1");
  service.is_down = true;
  service.clock.time += 58 * kMinute;
  CHECK(service.token() == "1");
  CHECK(service.token() == "1");
  CHECK(service.fetches == 2);
  service.clock.time += 3 * kMinute;
  CHECK(service.token() == "down");
  CHECK(service.token() == "down");
  CHECK(service.fetches == 3);
  service.is_down = false;
  service.clock.time += 5 * kSecond;
  CHECK(service.token() == "4");
}

TEST_CASE("a grant that the cloud has refused is replaced") {
  SignInService service;
  CHECK(service.token() == "1");
  service.clock.time += kMinute;
  service.sign_in.forget();
  CHECK(service.token() == "2");
}

// A chunk that holds {"type":"ping"}.
std::string ping_frame() {
  return from_hex(
             "000000690000002a2abb03830b3a6576656e742d747970650700056368756e6b0d3a6d6573736167652d7"
             "47970650700056576656e747b226279746573223a2265794a306558426c496a6f6963476c755a794a3922"
             "2c2270223a226162636465666768227d6d9a91d8")
      .value_or("");
}

TEST_CASE("frames are read wherever the bytes are split") {
  const std::string stream = ping_frame() + ping_frame();
  const std::string ping = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    AwsFrameReader reader;
    std::string events;
    CHECK(reader.feed(stream.substr(0, cut), events));
    CHECK(reader.feed(stream.substr(cut), events));
    CHECK(events == ping + ping);
  }
}

TEST_CASE("a frame with any byte changed is refused") {
  for (std::size_t at = 0; at < ping_frame().size(); ++at) {
    std::string damaged = ping_frame();
    ++damaged[at];
    std::string events;
    CHECK_FALSE(AwsFrameReader().feed(damaged, events));
    CHECK(events.empty());
  }
}

}  // namespace
}  // namespace sandgate::providers
