#include "router/classifier/features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "router/classifier/lines.h"
#include "router/classifier/tokens.h"

namespace sandgate::router {
namespace {

using Tokens = std::span<const Token>;

constexpr std::size_t kMaxRequestTokens = 24;
constexpr std::size_t kOpeningTokens = 4;
constexpr std::size_t kMaxMaterialBytes = 400;
constexpr std::size_t kMaxCountedSize = 3000;  // The longest prompts that training has seen.
// A word this far into its sentence counts half as much as the first, which is often the verb.
constexpr float kHalfWeightPosition = 4;
constexpr float kLastSentenceWeight = 0.6F;
constexpr float kMiddleWeight = 0.4F;
constexpr float kEndingWeight = 0.3F;
constexpr float kMaterialWeight = 0.5F;
constexpr float kLayoutWeight = 0.25F;

// Keeps the same word apart in different places.
enum Space : std::uint8_t {
  kProseWord = 1,
  kProseStem,
  kProsePair,
  kRequestWord,
  kRequestPair,
  kRequestBesideMaterial,
  kMaterialWord,
  kSize,
  kProseWords,
  kSentences,
  kNumbers,
  kCodeLines,
  kTableLines,
  kFirstAndLastLine,
  kFirstEnding,
  kBothEndings,
  kOpeningAndEnding,
  kLengthAndEnding,
};

struct Reading {
  std::vector<Token> prose;
  std::vector<Tokens> sentences;  // Of `prose`, each with at least one word.
  std::vector<Token> material;
  std::size_t code_lines = 0;
  std::size_t table_lines = 0;
};

bool is_word(const Token& token) { return token.kind == Token::Kind::kWord; }

std::size_t count_kind(Tokens tokens, Token::Kind kind) {
  return static_cast<std::size_t>(std::count_if(
      tokens.begin(), tokens.end(), [kind](const Token& token) { return token.kind == kind; }));
}

void append_sentences(Tokens line, std::vector<Tokens>& sentences) {
  while (!line.empty()) {
    const auto stop = std::find_if(line.begin(), line.end(), [](const Token& token) {
      return token.kind == Token::Kind::kSentenceEnd;
    });
    const Tokens sentence(line.begin(), stop == line.end() ? stop : stop + 1);
    if (std::any_of(sentence.begin(), sentence.end(), is_word)) {
      sentences.push_back(sentence);
    }
    line = line.subspan(sentence.size());
  }
}

Reading read(const std::vector<Line>& lines, const Lexicon& lexicon) {
  Reading reading;
  std::vector<std::size_t> line_ends;
  std::size_t material_left = kMaxMaterialBytes;
  for (const Line& line : lines) {
    // A prompt of one line has no pasted part, however many signs it holds.
    if (line.kind == Line::Kind::kProse || lines.size() == 1) {
      append_tokens(line.text, lexicon, reading.prose);
      line_ends.push_back(reading.prose.size());
      continue;
    }
    ++(line.kind == Line::Kind::kCode ? reading.code_lines : reading.table_lines);
    const std::string_view sample = line.text.substr(0, material_left);
    append_tokens(sample, lexicon, reading.material);
    material_left -= sample.size();
  }
  std::size_t start = 0;
  for (const std::size_t end : line_ends) {
    append_sentences(Tokens(reading.prose).subspan(start, end - start), reading.sentences);
    start = end;
  }
  return reading;
}

float inverse_root(std::size_t count) {
  return 1 / std::sqrt(static_cast<float>(std::max<std::size_t>(count, 1)));
}

class Collector {
 public:
  explicit Collector(std::size_t expected) { features_.reserve(expected); }

  void add_prose(Tokens prose) {
    const float value = inverse_root(prose.size());
    const float share = std::pow(inverse_root(count_kind(prose, Token::Kind::kWord)), 1.5F);
    std::uint32_t previous = 0;
    for (const Token& token : prose) {
      add_hashed(kProseWord, token.hash, value);
      add_hashed(kProseStem, token.stem, value);
      add_hashed(kProsePair, mix(previous, token.stem), value);
      add_pieces(token, Role::kTopic, share);
      previous = token.stem;
    }
  }

  void add_request(Tokens sentence, float weight, bool has_material) {
    sentence = sentence.first(std::min(sentence.size(), kMaxRequestTokens));
    float position = 0;
    std::uint32_t previous = 0;
    for (const Token& token : sentence) {
      const float value = weight * kHalfWeightPosition / (kHalfWeightPosition + position) / 2;
      add_hashed(has_material ? kRequestBesideMaterial : kRequestWord, token.stem, value);
      add_hashed(kRequestPair, mix(previous, token.hash), value);
      add_pieces(token, Role::kRequest, value);
      position += is_word(token) ? 1 : 0;
      previous = token.hash;
    }
  }

  void add_material(Tokens material) {
    const float value = kMaterialWeight * inverse_root(material.size());
    for (const Token& token : material) {
      add_hashed(kMaterialWord, token.hash, value);
    }
  }

  // One feature for each doubling, so that neighbouring counts share most of theirs.
  void add_count(Space space, std::size_t count) {
    for (std::uint32_t step = 0; count >> step != 0; ++step) {
      add_hashed(space, step, kLayoutWeight);
    }
  }

  void add_hashed(Space space, std::uint32_t hash, float value) {
    features_.push_back({mix(space, hash) % kHashedRows, value});
  }

  std::vector<Feature> take() { return std::move(features_); }

 private:
  void add_pieces(const Token& token, Role role, float value) {
    for (const std::uint32_t entry : std::span(token.pieces).first(token.piece_count)) {
      features_.push_back({kHashedRows + (entry * kRoleCount) + static_cast<std::uint32_t>(role),
                           value / static_cast<float>(token.piece_count)});
    }
  }

  std::vector<Feature> features_;
};

// The request is mostly the first or the last sentence. One between shows by its first words.
void add_requests(const Reading& reading, Collector& collector) {
  const std::span<const Tokens> sentences = reading.sentences;
  const bool has_material = reading.code_lines + reading.table_lines > 1;
  collector.add_request(sentences.front(), 1, has_material);
  if (sentences.size() == 1) {
    return;
  }
  collector.add_request(sentences.back(), kLastSentenceWeight, has_material);
  const auto middle = sentences.subspan(1, sentences.size() - 2);
  const float weight = kMiddleWeight * inverse_root(middle.size());
  for (const Tokens sentence : middle) {
    collector.add_request(sentence.first(std::min(sentence.size(), kOpeningTokens)), weight,
                          has_material);
  }
}

// A question, an order before a colon and a plain statement ask for different things.
void add_endings(const Reading& reading, Collector& collector) {
  const auto ending_of = [](Tokens sentence) {
    return is_word(sentence.back()) ? 0 : sentence.back().hash;
  };
  const auto doublings = [](std::size_t count) {
    return static_cast<std::uint32_t>(std::bit_width(count));
  };
  const Tokens first = reading.sentences.front();
  const std::uint32_t ending = ending_of(first);
  const std::uint32_t goes_on = reading.sentences.size() > 1 ? 1 : 0;
  collector.add_hashed(kFirstEnding, mix(ending, goes_on), kEndingWeight);
  collector.add_hashed(kOpeningAndEnding, mix(mix(first.front().stem, ending), goes_on),
                       kEndingWeight);
  collector.add_hashed(kLengthAndEnding,
                       mix(doublings(first.size()), mix(ending, doublings(reading.prose.size()))),
                       kEndingWeight);
  if (goes_on != 0) {
    collector.add_hashed(kBothEndings, mix(ending, ending_of(reading.sentences.back())),
                         kEndingWeight);
  }
}

void add_layout(const Reading& reading, const std::vector<Line>& lines, Collector& collector) {
  collector.add_count(kProseWords, count_kind(reading.prose, Token::Kind::kWord));
  collector.add_count(kNumbers, count_kind(reading.prose, Token::Kind::kNumber));
  collector.add_count(kSentences, reading.sentences.size());
  collector.add_count(kCodeLines, reading.code_lines);
  collector.add_count(kTableLines, reading.table_lines);
  if (lines.size() > 1) {
    const auto first = static_cast<std::uint32_t>(lines.front().kind);
    const auto last = static_cast<std::uint32_t>(lines.back().kind);
    collector.add_hashed(kFirstAndLastLine, mix(first, last), kLayoutWeight);
  }
}

}  // namespace

std::vector<Feature> extract_features(std::string_view prompt, const Lexicon& lexicon) {
  constexpr std::size_t kRowsPerToken = 5;
  constexpr std::size_t kOtherRows = 200;
  const std::vector<Line> lines = read_lines(prompt);
  const Reading reading = read(lines, lexicon);

  Collector collector((reading.prose.size() * kRowsPerToken) + reading.material.size() +
                      kOtherRows);
  collector.add_prose(reading.prose);
  collector.add_material(reading.material);
  if (!reading.sentences.empty()) {
    add_requests(reading, collector);
    add_endings(reading, collector);
  }
  collector.add_count(kSize, std::min(prompt.size(), kMaxCountedSize));
  add_layout(reading, lines, collector);
  return collector.take();
}

}  // namespace sandgate::router
