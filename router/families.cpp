#include "router/families.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/text.h"

namespace sandgate::router {
namespace {

constexpr std::pair<std::string_view, std::string_view> kMakerOfPrefix[] = {
    {"claude-", "anthropic"},      {"deepseek-", "deepseek"},
    {"gemini-", "gemini"},         {"gpt-", "openai"},
    {"chatgpt-", "openai"},        {"codex-", "openai"},
    {"text-embedding-", "openai"}, {"tts-", "openai"},
    {"whisper-", "openai"},        {"omni-moderation-", "openai"},
};

constexpr std::pair<std::string_view, ModelKind> kKindOfWord[] = {
    {"embedding", ModelKind::kEmbedding},
    {"gpt-image", ModelKind::kImage},
    {"transcribe", ModelKind::kTranscription},
    {"whisper", ModelKind::kTranscription},
    {"tts", ModelKind::kSpeech},
    {"moderation", ModelKind::kModeration},
};

// Models with one of these in their name have rules of their own, which their line lacks.
constexpr std::string_view kVariantWords[] = {"pro", "codex", "chat", "image"};
constexpr std::size_t kDigitsOfDate = 4;
constexpr std::size_t kVersionParts = 3;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

bool has_word(const ModelName& name, std::string_view word) {
  return std::ranges::find(name.words, word) != name.words.end();
}

bool reasons(const Json& row) {
  const Json::Array& capabilities = row["capabilities"].items();
  return std::ranges::find(capabilities, Json("reasoning")) != capabilities.end();
}

void take_missing(Json& row, const Json& relative, std::initializer_list<std::string_view> fields) {
  for (const std::string_view field : fields) {
    if (!row.has(field) && relative.has(field)) {
      row.set(field, relative[field]);
    }
  }
}

}  // namespace

std::string_view maker_of_name(std::string_view name) {
  for (const auto& [prefix, maker] : kMakerOfPrefix) {
    if (name.starts_with(prefix)) {
      return maker;
    }
  }
  return name.size() > 1 && name[0] == 'o' && is_digit(name[1]) ? "openai" : "";
}

bool is_maker(std::string_view provider) {
  return std::ranges::any_of(kMakerOfPrefix,
                             [&](const auto& entry) { return entry.second == provider; });
}

ModelKind kind_of_name(std::string_view name) {
  for (const auto& [word, kind] : kKindOfWord) {
    if (name.contains(word)) {
      return kind;
    }
  }
  return ModelKind::kChat;
}

ModelName::ModelName(std::string_view id) : source(id.substr(0, id.rfind('/') + 1)) {
  std::string_view name = id.substr(source.size());
  // A fine-tuned model, "ft:gpt-4o:team", behaves like the one that it was made from.
  if (constexpr std::string_view kFineTuned = "ft:"; name.starts_with(kFineTuned)) {
    name.remove_prefix(kFineTuned.size());
    name = name.substr(0, name.find(':'));
  }
  bool is_in_date = false;
  while (!name.empty()) {
    const bool is_number = is_digit(name.front());
    const auto* end = std::ranges::find_if_not(name, is_number ? is_digit : is_letter);
    const std::string_view run(name.begin(), end);
    is_in_date = is_in_date || (is_number && run.size() >= kDigitsOfDate);
    if (is_number && !is_in_date) {
      version.push_back(parse_int(run).value_or(0));
    } else if (!is_number && !run.empty()) {
      words.push_back(to_lower(run));
    }
    name.remove_prefix(std::max<std::size_t>(run.size(), 1));
  }
  version.resize(kVersionParts);
}

std::vector<std::int64_t> kinship(const ModelName& wanted, const ModelName& known) {
  if (wanted.source != known.source || wanted.words.empty() || known.words.empty() ||
      wanted.words.front() != known.words.front()) {
    return {};
  }
  const auto shared = std::ranges::count_if(
      known.words, [&](const std::string& word) { return has_word(wanted, word); });
  const auto other_variants = std::ranges::count_if(kVariantWords, [&](std::string_view word) {
    return has_word(wanted, word) != has_word(known, word);
  });
  // The newest that is not newer than the wanted one. A name without a version wants the newest.
  const bool is_newer = wanted.version.front() > 0 && known.version > wanted.version;
  std::vector<std::int64_t> rank = {-other_variants, shared, is_newer ? 0 : 1};
  for (const std::int64_t part : known.version) {
    rank.push_back(is_newer ? -part : part);
  }
  rank.push_back(-std::ssize(known.words));
  return rank;
}

const Json& nearest_relative(const std::map<std::string, Json>& rows, const std::string& id,
                             ModelKind kind) {
  static const Json none;
  const ModelName wanted(id);
  const Json* nearest = &none;
  std::vector<std::int64_t> best;
  for (auto entry = rows.lower_bound(wanted.source);
       entry != rows.end() && entry->first.starts_with(wanted.source); ++entry) {
    const Json& row = entry->second;
    const bool is_of_kind =
        row.has("kind") ? row["kind"].as_string() == name_of(kind) : kind == ModelKind::kChat;
    if (!is_of_kind || row.has("same_as") || !row.has("family")) {
      continue;
    }
    if (auto rank = kinship(wanted, ModelName(entry->first)); rank > best) {
      best = std::move(rank);
      nearest = &row;
    }
  }
  return *nearest;
}

void inherit(Json& row, const Json& relative) {
  if (!row.has("context")) {
    take_missing(row, relative, {"context", "max_input", "max_output"});
  }
  take_missing(row, relative,
               {"family", "maker", "kind", "capabilities", "limits", "per_search", "per_fetch",
                "searches_by_prompt", "service_tiers", "regional"});
  if (reasons(row) == reasons(relative)) {
    take_missing(row, relative, {"efforts", "thinking_budget", "quirks"});
  }
  // A vendor sets these in proportion to the price of input.
  const double input = row["input"].as_double();
  const double their_input = relative["input"].as_double();
  for (const std::string_view field :
       {"cache_read", "cache_write", "cache_write_1h", "input_image", "input_audio"}) {
    if (!row.has(field) && relative.has(field) && input > 0 && their_input > 0) {
      row.set(field, relative[field].as_double() * input / their_input);
    }
  }
}

}  // namespace sandgate::router
