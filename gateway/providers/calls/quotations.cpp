#include "gateway/providers/calls/quotations.h"

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace sandgate::upstream {
namespace {

constexpr std::size_t kLongestKeptMessage = 400;
constexpr std::size_t kTellingWords = 3;
constexpr std::size_t kTellingWordBytes = 12;
constexpr std::size_t kLongestFieldName = 60;
constexpr std::string_view kQuotes = "'\"`";
constexpr std::string_view kPunctuation = "'\"`.,:;!?()[]{}";
constexpr std::string_view kFieldLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.[]-/";
constexpr std::string_view kLeftOut = "[...]";

std::string_view bare(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kPunctuation);
  return first == std::string_view::npos
             ? ""
             : text.substr(first, text.find_last_not_of(kPunctuation) + 1 - first);
}

// Other text may be escaped in the body, where a search would miss it.
bool is_harmless_word(std::string_view word, std::string_view body) {
  return word.size() <= kLongestFieldName &&
         word.find_first_not_of(kFieldLetters) == std::string_view::npos &&
         (!body.contains(word) || body.contains("\"" + std::string(word) + "\":"));
}

std::string without_quoted_text(std::string_view message, std::string_view body) {
  std::string kept;
  for (std::size_t at = 0; at < message.size(); ++at) {
    kept += message[at];
    // An apostrophe inside a word opens nothing.
    if (kQuotes.contains(message[at]) &&
        (at == 0 || std::string_view(" :=([{,").contains(message[at - 1]))) {
      const std::size_t end = std::min(message.find(message[at], at + 1), message.size());
      const std::string_view quoted = message.substr(at + 1, end - at - 1);
      if (!is_harmless_word(quoted, body)) {
        // Its own quotes may come before its real end, so nothing after it is safe.
        return kept.append(kLeftOut);
      }
      kept.append(quoted).append(message.substr(end, 1));
      at = end;
    }
  }
  return kept;
}

}  // namespace

std::string without_quotations(std::string_view message, std::string_view body) {
  std::string text = without_quoted_text(utf8_head(message, kLongestKeptMessage), body);
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
  const std::vector<std::string_view> words = split(text, ' ');
  std::vector<bool> is_shared(words.size());
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = bare(words[at]);
    if (word.size() >= kTellingWordBytes && !is_harmless_word(word, body)) {
      is_shared[at] = true;
    }
    if (at + kTellingWords <= words.size()) {
      const std::string_view run = bare({words[at].begin(), words[at + kTellingWords - 1].end()});
      if (!run.empty() && body.contains(run)) {
        std::fill_n(is_shared.begin() + static_cast<std::ptrdiff_t>(at), kTellingWords, true);
      }
    }
  }
  std::vector<std::string> kept;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!is_shared[at] || at == 0 || !is_shared[at - 1]) {
      kept.emplace_back(is_shared[at] ? kLeftOut : words[at]);
    }
  }
  return repair_utf8(join(kept, " "));
}

}  // namespace sandgate::upstream
