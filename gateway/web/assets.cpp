#include "gateway/web/assets.h"

#include <fmt/core.h>

#include "common/crypto.h"
#include "common/embedded.h"

namespace sandgate {
EmbeddedFiles web_pack();
}

namespace sandgate::web {
namespace {

constexpr std::string_view kPageName = "index.html";
constexpr std::string_view kFrameName = "frame.html";
constexpr std::string_view kNonceMark = "{{nonce}}";
constexpr std::size_t kNonceLength = 24;

// Scripts are allowed by nonce and not by 'self', because workspace files share this origin.
constexpr std::string_view kPolicy =
    "default-src 'none'; script-src 'nonce-{}' 'strict-dynamic'; style-src 'self'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; frame-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify";

// Generated HTML inherits this. It may run any script that it holds, and load nothing.
constexpr std::string_view kFramePolicy =
    "sandbox allow-scripts allow-forms; default-src 'none'; "
    "script-src 'unsafe-inline' 'unsafe-eval' data: blob:; style-src 'unsafe-inline' data:; "
    "img-src data: blob:; media-src data: blob:; font-src data:; base-uri about:; "
    "form-action 'none'; frame-ancestors 'self'";

struct Asset {
  std::string name;
  std::string type;
  std::string_view plain;
  std::string_view gzipped;  // Empty where it would not help.
};

// The pack is one line of JSON that lists the assets, and then their bytes in that order.
Result<std::vector<Asset>> unpack(std::string_view pack) {
  const std::size_t index_end = pack.find('\n');
  TRY(const Json index, Json::parse(pack.substr(0, index_end)));
  pack.remove_prefix(index_end + 1);
  const auto take = [&pack](const Json& size) {
    const std::string_view bytes = pack.substr(0, static_cast<std::size_t>(size.as_int()));
    pack.remove_prefix(bytes.size());
    return bytes;
  };
  std::vector<Asset> assets;
  for (const Json& entry : index.items()) {
    assets.push_back({.name = entry["name"].as_string(),
                      .type = entry["type"].as_string(),
                      .plain = take(entry["size"]),
                      .gzipped = take(entry["gzipped_size"])});
  }
  return assets;
}

Result<const Asset*> find_asset(const std::vector<Asset>& assets, std::string_view name) {
  for (const Asset& asset : assets) {
    if (asset.name == name) {
      return &asset;
    }
  }
  return fail(Code::kNotFound, "There is no such asset. Reload the page.");
}

Status send_page(http::Exchange& exchange, const Asset& page) {
  const std::string nonce = random_token(kNonceLength);
  std::string html(page.plain);
  for (auto at = html.find(kNonceMark); at != std::string::npos; at = html.find(kNonceMark, at)) {
    html.replace(at, kNonceMark.size(), nonce);
  }
  exchange.set_header("Content-Security-Policy", fmt::format(kPolicy, nonce));
  exchange.set_header("Cache-Control", "no-store");
  exchange.set_header("Referrer-Policy", "no-referrer");
  exchange.set_header("Cross-Origin-Opener-Policy", "same-origin");
  exchange.set_header("X-Content-Type-Options", "nosniff");
  exchange.send(200, page.type, html);
  return {};
}

Status send_frame(http::Exchange& exchange, const Asset& frame) {
  exchange.set_header("Content-Security-Policy", kFramePolicy);
  // These bar what the policy does not cover: WebRTC, and connections and look-ups made ahead.
  exchange.set_header("Connection-Allowlist", "();webrtc=block");
  exchange.set_header("X-DNS-Prefetch-Control", "off");
  exchange.set_header("Cache-Control", "no-store");
  exchange.set_header("Referrer-Policy", "no-referrer");
  exchange.set_header("X-Content-Type-Options", "nosniff");
  exchange.send(200, frame.type, frame.plain);
  return {};
}

Status send_asset(http::Exchange& exchange, const std::vector<Asset>& assets) {
  TRY(const Asset* asset, find_asset(assets, "assets/" + exchange.parameter("name")));
  const bool use_gzip =
      !asset->gzipped.empty() && exchange.header("Accept-Encoding").contains("gzip");
  if (use_gzip) {
    exchange.set_header("Content-Encoding", "gzip");
  }
  exchange.set_header("Vary", "Accept-Encoding");
  exchange.set_header("X-Content-Type-Options", "nosniff");
  // Each name holds a hash of the content.
  exchange.set_header("Cache-Control", "public, max-age=31536000, immutable");
  exchange.send(200, asset->type, use_gzip ? asset->gzipped : asset->plain);
  return {};
}

}  // namespace

Status add_asset_routes(http::Routes& routes) {
  TRY(std::vector<Asset> assets, unpack(web_pack().front().content));
  TRY(const Asset* page, find_asset(assets, kPageName));
  routes.add({"GET", "/", http::Access::kPublic, "The web chat and admin console",
              [page = *page](http::Exchange& exchange) { return send_page(exchange, page); }});
  TRY(const Asset* frame, find_asset(assets, kFrameName));
  routes.add({"GET", "/web/frame", http::Access::kPublic, "The frame that isolates generated HTML",
              [frame = *frame](http::Exchange& exchange) { return send_frame(exchange, frame); }});
  routes.add({"GET", "/assets/{name}", http::Access::kPublic, "A script, style or font of the page",
              [assets = std::move(assets)](http::Exchange& exchange) {
                return send_asset(exchange, assets);
              }});
  return {};
}

}  // namespace sandgate::web
