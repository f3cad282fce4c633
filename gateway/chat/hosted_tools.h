// The tools that a request offers and its client does not run: the provider's, and the sandbox.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace sandgate::chat {

// The bounds for one provider call, where the client names none.
constexpr std::int64_t kDefaultMaxSearches = 8;
constexpr std::int64_t kDefaultMaxFetches = 8;
constexpr std::int64_t kDefaultMaxImages = 4;

struct Domains {
  std::vector<std::string> allowed;  // Empty allows all.
  std::vector<std::string> blocked;
};

struct UserLocation {
  std::string city;
  std::string region;
  std::string country;  // Two letters.
  std::string timezone;
};

struct WebSearch {
  std::int64_t max_uses = kDefaultMaxSearches;
  Domains domains;
  UserLocation location;
  std::string context_size;  // OpenAI's "low", "medium" or "high".
  bool cached_only = false;  // OpenAI's `external_web_access: false`.
};

struct WebFetch {
  std::int64_t max_uses = kDefaultMaxFetches;
  Domains domains;
  std::optional<std::int64_t> max_content_tokens;
  bool citations = false;
};

struct ImageGeneration {
  std::int64_t max_uses = kDefaultMaxImages;
  Json options;  // The members of OpenAI's tool but for `type`: model, size, quality...
};

// Run by the provider, and charged by use.
struct HostedTools {
  std::optional<WebSearch> web_search;
  std::optional<WebFetch> web_fetch;
  std::optional<ImageGeneration> image_generation;
  // The provider finds deferred tools for the model. One that cannot is given them all.
  bool tool_search = false;

  [[nodiscard]] bool any() const {
    return web_search || web_fetch || image_generation || tool_search;
  }
};

// A longer text file is data for code to read, where there is code.
constexpr std::int64_t kLongestTextBesideCode = 65'536;

// A file whose content came in the request.
struct InlineFile {
  std::string id;  // The same for the same name and content.
  std::string name;
  std::string bytes;
};

// What a client asks of the sandbox, and the vendor's tool in whose terms it asked.
struct SandboxOptions {
  // kPython and kBashAndEditor are Anthropic's older and current tools.
  enum class Tool : std::uint8_t { kCode, kShell, kPython, kBashAndEditor };
  Tool tool = Tool::kCode;
  bool names_container = false;          // Request::workspace came as a container's id.
  std::vector<std::string> file_ids;     // To copy into the workspace.
  std::vector<InlineFile> inline_files;  // Likewise.
  std::optional<std::int64_t> memory_bytes;
  bool forbids_network = false;
};

}  // namespace sandgate::chat
