// Anthropic, which has a format of its own and no embeddings.
#include "gateway/providers/anthropic/messages.h"
#include "gateway/providers/decoding/answer_writer.h"
#include "gateway/providers/vendors.h"

namespace sandgate::providers {
namespace {

// A key that belongs to a person or a service can act in several workspaces, and each call must
// name one.
bool is_about_workspace(std::string_view body) {
  const Json reply = Json::parse(body).value_or(Json());
  const std::string& message = reply["error"]["message"].as_string();
  // What quotes the request has a colon or a quotation mark.
  return message.contains("anthropic-workspace-id") &&
         message.find_first_of(":'\"") == std::string::npos;
}

class AnthropicAdapter final : public Adapter {
 public:
  [[nodiscard]] ProviderFault decode_error(int http_status, std::string_view body) const override {
    if (is_about_workspace(body)) {
      return {.kind = ProviderFault::Kind::kBadKey,
              .advice =
                  "The key needs the id of its workspace, in ANTHROPIC_WORKSPACE_ID or "
                  "providers.anthropic.workspace_id."};
    }
    return Adapter::decode_error(http_status, body);
  }

 private:
  [[nodiscard]] Result<WireRequest> write_request(const chat::Request& request,
                                                  const router::Model& model) const override {
    return encode_anthropic(request, model);
  }

  [[nodiscard]] std::unique_ptr<ReplyReader> make_reader(
      const router::Model& /*model*/, std::size_t /*max_held_bytes*/) const override {
    return make_anthropic_reader();
  }

  [[nodiscard]] ToolNameRules tool_name_rules() const override { return kAnthropicToolNames; }

  [[nodiscard]] HostedSupport hosted_support(const router::Model& /*model*/) const override {
    return kAnthropicHostedTools;
  }
};

}  // namespace

const Vendor& anthropic_vendor() {
  static const AnthropicAdapter adapter;
  static const Vendor vendor{
      .name = "anthropic",
      .adapter = adapter,
      .base_url = "https://api.anthropic.com",
      .base_url_variable = "SANDGATE_ANTHROPIC_BASE_URL",
      .key_variable = "ANTHROPIC_API_KEY",
      .key_header_start = "x-api-key: ",
      .header_settings = {{"anthropic-workspace-id", "workspace_id", "ANTHROPIC_WORKSPACE_ID"}},
      .probe = {.path = "/v1/models", .headers = {std::string(kAnthropicVersionHeader)}},
  };
  return vendor;
}

}  // namespace sandgate::providers
