// libFuzzer's entry points. FUZZ_TARGET picks the target.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

#include "common/json.h"
#include "tests/fuzz/targets.h"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t max_size);

namespace sandgate::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets = {
      {"amounts", amounts},
      {"anthropic_reply", anthropic_reply},
      {"chat_reply", chat_reply},
      {"chat_request", chat_request},
      {"csv", csv},
      {"e2b_request", e2b_request},
      {"embeddings", embeddings},
      {"envelopes", envelopes},
      {"forwarded_reply", forwarded_reply},
      {"forwarded_request", forwarded_request},
      {"gemini_reply", gemini_reply},
      {"gzip", gzip},
      {"http_body", http_body},
      {"http_head", http_head},
      {"manifest", manifest},
      {"messages_request", messages_request},
      {"proxy", proxy},
      {"remote_reply", remote_reply},
      {"responses_reply", responses_reply},
      {"responses_request", responses_request},
      {"sse", sse},
      {"substitution", substitution},
  };
  const char* name = std::getenv("FUZZ_TARGET");
  CHECK_INVARIANT(name != nullptr && targets.contains(name));
  return targets.at(name);
}

void collect_nodes(Json& node, std::vector<Json*>& nodes) {
  nodes.push_back(&node);
  if (node.is_array()) {
    for (Json& item : node.edit_items()) {
      collect_nodes(item, nodes);
    }
  } else if (node.is_object()) {
    for (JsonMember& member : node.edit_members()) {
      collect_nodes(member.value, nodes);
    }
  }
}

// Changes to bytes mostly break the JSON, and so never reach the code behind the JSON parser.
void mutate_tree(Json& document, std::minstd_rand& random) {
  std::vector<Json*> nodes;
  collect_nodes(document, nodes);
  Json& node = *nodes[random() % nodes.size()];
  const Json other = *nodes[random() % nodes.size()];
  const Json oddities[] = {nullptr,   "",    " ",           true,          0, 1, -1,
                           INT64_MAX, 1e300, Json::array(), Json::object()};
  const bool keeps_shape = random() % 4 != 0;
  if (keeps_shape && node.is_array() && node.size() > 0) {
    Json::Array& items = node.edit_items();
    const Json item = items[random() % items.size()];
    const auto place = items.begin() + static_cast<std::ptrdiff_t>(random() % items.size());
    random() % 2 == 0 ? items.erase(place) : items.insert(place, item);
  } else if (keeps_shape && node.is_object() && other.members().size() > 0) {
    const JsonMember& member = other.members()[random() % other.size()];
    node.has(member.key) ? node.erase(member.key) : void(node.set(member.key, member.value));
  } else {
    node = random() % 2 == 0 ? other : oddities[random() % std::size(oddities)];
  }
}

}  // namespace
}  // namespace sandgate::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto target = sandgate::fuzz::chosen_target();
  target({data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (const bool looks_like_json = size > 0 && (data[0] == '{' || data[0] == '[');
      looks_like_json && random() % 3 != 0) {
    if (auto document = sandgate::Json::parse({data, size})) {
      sandgate::fuzz::mutate_tree(*document, random);
      return document->dump().copy(data, max_size);
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}
