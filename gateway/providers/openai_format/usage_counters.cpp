#include "gateway/providers/openai_format/usage_counters.h"

#include <algorithm>
#include <optional>
#include <span>

#include "gateway/providers/decoding/answer_writer.h"

namespace sandgate::providers {
namespace {

struct Spelling {
  std::string_view group;  // Empty at the top level.
  std::string_view name;
};

constexpr Spelling kInput[] = {{"", "prompt_tokens"}, {"", "input_tokens"}};
constexpr Spelling kOutput[] = {{"", "completion_tokens"}, {"", "output_tokens"}};
constexpr Spelling kCacheRead[] = {
    {"prompt_tokens_details", "cached_tokens"},
    {"input_tokens_details", "cached_tokens"},
    {"input_tokens_details", "cache_read_input_tokens"},  // Perplexity
    {"", "cached_tokens"},                                // Moonshot, Together
    {"", "prompt_cache_hit_tokens"},                      // DeepSeek
    {"", "num_cached_tokens"},                            // Mistral
    {"", "cache_read_input_tokens"},                      // Proxies in front of Claude
};
constexpr Spelling kCacheWrite[] = {
    {"prompt_tokens_details", "cache_write_tokens"},
    {"prompt_tokens_details", "cache_creation_tokens"},        // LiteLLM
    {"prompt_tokens_details", "cache_creation_input_tokens"},  // Alibaba
    {"input_tokens_details", "cache_write_tokens"},
    {"", "cache_creation_input_tokens"},  // Proxies in front of Claude
};
constexpr Spelling kReasoning[] = {
    {"completion_tokens_details", "reasoning_tokens"},
    {"output_tokens_details", "reasoning_tokens"},
    {"", "reasoning_tokens"},  // SGLang, Databricks
};

constexpr Spelling kAudioInput[] = {{"prompt_tokens_details", "audio_tokens"},
                                    {"input_tokens_details", "audio_tokens"}};
constexpr Spelling kSearches[] = {{"server_tool_use_details", "web_search_requests"},  // OpenRouter
                                  {"server_tool_use", "web_search_requests"}};

// The highest, because servers write 0 under the names that they do not fill.
std::optional<std::int64_t> count_of(const Json& counters, std::span<const Spelling> spellings) {
  std::optional<std::int64_t> count;
  for (const auto& [group, name] : spellings) {
    if (const Json& value = group.empty() ? counters[name] : counters[group][name];
        value.is_number()) {
      count = std::max(count.value_or(0), token_count(value));
    }
  }
  return count;
}

bool has_claudes_names(const Json& counters) {
  return counters.has("cache_read_input_tokens") || counters.has("cache_creation_input_tokens");
}

}  // namespace

void UsageCounters::update(const Json& counters) {
  input_ = count_of(counters, kInput).value_or(input_);
  output_ = count_of(counters, kOutput).value_or(output_);
  cache_read_ = count_of(counters, kCacheRead).value_or(cache_read_);
  cache_write_ = count_of(counters, kCacheWrite).value_or(cache_write_);
  reasoning_ = count_of(counters, kReasoning).value_or(reasoning_);
  audio_input_ = count_of(counters, kAudioInput).value_or(audio_input_);
  searches_ = count_of(counters, kSearches).value_or(searches_);
  if (counters.has("prompt_cache_miss_tokens")) {
    input_ = cache_read_ + token_count(counters["prompt_cache_miss_tokens"]);
  }
}

void UsageCounters::add_unlisted(const Json& counters) {
  const std::int64_t cached = cache_read_ + cache_write_;
  const std::int64_t total = token_count(counters["total_tokens"]);
  // Claude counts its cache beside the input, and some proxies pass that on.
  const bool is_cache_apart =
      !counters.has("prompt_tokens") || cached > input_ || total == input_ + cached + output_;
  if (has_claudes_names(counters) && is_cache_apart) {
    input_ += cached;
  }
  // Some servers count thinking in the total alone.
  if (const std::int64_t unlisted = total - input_ - output_; unlisted > 0 && input_ > 0) {
    output_ += unlisted;
    reasoning_ = std::max(reasoning_, unlisted);
  }
}

TokenUsage UsageCounters::usage() const {
  TokenUsage usage = split_usage(input_, cache_read_, cache_write_, output_, reasoning_);
  usage.input_audio = std::min(audio_input_, usage.input);
  usage.web_searches = searches_;
  return usage;
}

Json find_chat_usage(const Json& event) {
  // Groq and Moonshot have places of their own in a stream.
  for (const Json* holder : {&event, &event["x_groq"], &event["choices"].at(0)}) {
    if (const Json& usage = (*holder)["usage"]; usage.is_object()) {
      return usage;
    }
  }
  return {};
}

}  // namespace sandgate::providers
