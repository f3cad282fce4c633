// Amazon Bedrock, which serves Claude through InvokeModel.
#include <fmt/core.h>

#include "common/text.h"
#include "gateway/providers/clouds/aws.h"
#include "gateway/providers/clouds/cloud.h"
#include "gateway/providers/clouds/hosted_body.h"

namespace sandgate::providers {
namespace {

constexpr std::string_view kBedrockBetas[] = {"compact-2026-09-04"};

Vendor bedrock_vendor(const std::string& region) {
  return {.name = "bedrock",
          .adapter = vendor_of("anthropic").adapter,
          .base_url = fmt::format("https://bedrock-runtime.{}.amazonaws.com", region),
          .key_variable = "AWS_BEARER_TOKEN_BEDROCK",
          // Listing models needs a permission of its own. This is refused once the caller is known.
          .probe = {.path = "/model/global.anthropic.claude-sonnet-5-5/invoke", .body = "{}"}};
}

class Bedrock final : public Cloud {
 public:
  Bedrock(const ConfigSection& table, std::string region)
      : Cloud(bedrock_vendor(region), aws_sign_in(table, region)),
        region_(std::move(region)),
        geography_(read_place(table, "geography", "global")),
        ids_(table, "model_ids"),
        betas_(kBedrockBetas, table) {}

  [[nodiscard]] Result<WireRequest> address(WireRequest request, const router::Model& model,
                                            bool is_stream) const override {
    if (request.path.substr(0, request.path.find('?')) != "/v1/messages") {
      return route_not_served(model);
    }
    request.path = fmt::format("/model/{}/invoke{}", percent_encode(profile_of(model), ":"),
                               is_stream ? "-with-response-stream" : "");
    const std::vector<std::string> betas = betas_.take_from(request);
    TRY_OK(
        edit_body(request, {{"model", nullptr},
                            {"stream", nullptr},
                            {"anthropic_version", take_api_version(request, "bedrock-2023-05-31")},
                            {"anthropic_beta", betas.empty() ? Json() : Json::strings(betas)}}));
    return request;
  }

  [[nodiscard]] bool frames_streams() const override { return true; }

 private:
  // Current models are served only through an inference profile, which says where they may run.
  [[nodiscard]] std::string profile_of(const router::Model& model) const {
    if (std::optional<std::string> own = ids_.find(model)) {
      return std::move(*own);
    }
    const auto [name, date] = dated_name(model);
    const std::string version = name == "claude-opus-4-6" ? "-v1" : "";
    return fmt::format("{}.anthropic.{}{}", geography_, name,
                       date.empty() ? version : fmt::format("-{}-v1:0", date));
  }

  [[nodiscard]] std::vector<std::string> grant_headers(const Grant& grant,
                                                       const WireRequest& request,
                                                       std::string_view base_url) const override {
    const std::string url = std::string(base_url) + request.path;
    return aws_signature_headers({.url = url,
                                  .body = request.body,
                                  .region = region_,
                                  .service = "bedrock",
                                  .time = system_clock().now()},
                                 grant);
  }

  std::string region_;
  std::string geography_;
  ModelNames ids_;
  KnownBetas betas_;
};

}  // namespace

std::shared_ptr<Cloud> read_bedrock(const ConfigSection& table) {
  return std::make_shared<Bedrock>(table, read_place(table, "region"));
}

}  // namespace sandgate::providers
