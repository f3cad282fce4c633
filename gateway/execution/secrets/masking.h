// Replaces secrets in output with "[secret NAME]". It guards against accidents: code that wants to
// show a secret can always encode it in a way of its own.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/execution/secrets/secrets.h"
#include "gateway/execution/secrets/spellings.h"

namespace sandgate::execution {

// An Aho-Corasick automaton of the secrets and their usual encodings, so that the cost of a byte
// of output does not depend on what the secrets are.
class SecretPatterns {
 public:
  // Secrets shorter than `min_bytes` are left out. Some were stored before there was a minimum, and
  // would be part of a file's name by chance.
  explicit SecretPatterns(const std::vector<Secret>& secrets, std::size_t min_bytes = 1);

  // For a host's replies, which are data. Only whole values count, and each mask is as long as
  // what it hides, so that stated lengths stay true.
  static SecretPatterns for_echoes(const std::vector<Secret>& secrets);

  [[nodiscard]] std::string mask(std::string_view text) const;

 private:
  friend class Masker;
  using Index = std::uint32_t;  // 0 is the root, and also "none".

  struct Node {
    unsigned char byte = 0;
    Index first_child = 0;
    Index sibling = 0;
    Index fallback = 0;
    Index longest_match = 0;  // The deepest node that ends a pattern and is a suffix of this one.
    std::uint32_t depth = 0;
    std::uint32_t secret = 0;  // One of those that pass through here.
  };

  SecretPatterns() : nodes_(1) {}

  void add_spellings(const std::vector<Secret>& secrets,
                     std::initializer_list<Spellings (*)(const std::string&)> spellers);
  void add_values(const std::vector<Secret>& secrets);
  void add(std::string_view pattern, std::uint32_t secret);
  void link_fallbacks();
  [[nodiscard]] Index child_of(Index node, unsigned char byte) const;
  [[nodiscard]] Index step(Index node, unsigned char byte) const;

  std::vector<Node> nodes_;
  std::vector<std::string> labels_;
  bool keeps_length_ = false;
};

// Masks one stream that comes in pieces. It holds back only what may be the start of a secret.
class Masker {
 public:
  explicit Masker(const SecretPatterns& patterns) : patterns_(&patterns) {}

  std::string feed(std::string_view bytes);
  // Where a program was stopped, what is held back may be a secret that was cut short.
  std::string finish(bool was_cut_off);
  [[nodiscard]] bool has_masked() const { return last_masked_.end > 0 || !spans_.empty(); }

 private:
  // Positions count from the start of the stream.
  struct Span {
    std::size_t begin;
    std::size_t end;
    std::uint32_t secret;
  };

  // The start of a secret, after which an ellipsis has begun.
  struct Abbreviation {
    SecretPatterns::Index node;
    std::size_t end;
  };

  void follow_abbreviation(std::size_t position);
  void note_match(SecretPatterns::Index node, std::size_t end);
  std::string release(std::size_t until);

  const SecretPatterns* patterns_;
  SecretPatterns::Index state_ = 0;
  std::string held_;
  std::size_t held_from_ = 0;
  std::vector<Span> spans_;
  Span last_masked_{};
  std::optional<Abbreviation> abbreviation_;
};

}  // namespace sandgate::execution
