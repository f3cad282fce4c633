#include "gateway/pipeline/recognition.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace sandgate::pipeline {
namespace {

// Beyond twice this many answers, the oldest are given up by this many at once. One at a time would
// change the start of the prompt with every request, and so void the provider's cache.
constexpr std::size_t kRecallStep = 10'000;

// Pairs answers and turns that agree in one field, in order. A turn that was paired is emptied.
void match_by(std::string StoredTurn::* turn_field, std::string AnswerKeys::* answer_field,
              std::vector<StoredTurn>& carried, std::span<SeenAnswer> answers) {
  std::multimap<std::string, StoredTurn*> waiting;
  for (StoredTurn& turn : carried) {
    waiting.emplace(turn.*turn_field, &turn);
  }
  for (SeenAnswer& answer : answers) {
    const std::string& wanted = answer.keys.*answer_field;
    const auto first = waiting.lower_bound(wanted);
    if (!answer.turn && first != waiting.end() && first->first == wanted) {
      answer.turn = std::exchange(*first->second, {});
      waiting.erase(first);
    }
  }
}

// Is asked about a conversation's answers from the last to the first.
class Recogniser {
 public:
  Recogniser(TurnReader& reader, const chat::Request& request)
      : reader_(reader), request_(request) {}

  Result<TurnLookup> find(const SeenAnswer& answer) {
    TRY(TurnLookup found, look_up(answer));
    if (found.turn) {
      link_ = found.turn->parent;
      earlier_ = found.turn->is_format_1() ? Earlier::kFormat1 : Earlier::kLinked;
    }
    return found;
  }

 private:
  // What the turns that were found so far say of those before them.
  enum class Earlier : std::uint8_t { kUnknown, kLinked, kFormat1 };

  Result<TurnLookup> look_up(const SeenAnswer& answer) {
    if (!link_.key.empty() && link_.fingerprint == answer.keys.fingerprint) {
      return reader_.find(link_.key);
    }
    const std::string id = key_of_id(answer.source.id);
    bool has_unknown_id = false;
    for (const std::string* key : {&id, &answer.keys.calls}) {
      if (!key->empty()) {
        TRY(TurnLookup found, reader_.find(*key));
        if (found.turn) {
          return found;
        }
        has_unknown_id = has_unknown_id || !found.is_ambiguous;
      }
    }
    if (earlier_ == Earlier::kLinked || answer.keys.text_aliases().empty()) {
      return TurnLookup{};
    }
    // An answer with an id that is not known, or one that was not stored, has no turn under its
    // text. A turn that is found there would be another conversation's.
    const bool has_aliases = earlier_ == Earlier::kUnknown && !has_unknown_id && request_.store;
    TRY(TurnLookup format_1,
        answer.keys.calls.empty() ? reader_.find(answer.keys.fingerprint) : Result<TurnLookup>());
    TRY(TurnLookup found, has_aliases ? by_text(answer.keys) : Result<TurnLookup>());
    if (!found.turn && !found.is_ambiguous) {
      return format_1;  // The store spoils it as soon as a newer answer has its text.
    }
    // Format 1 kept no system messages or speakers, so they cannot tell its answer from this one.
    const bool has_older_twin = format_1.turn || format_1.is_ambiguous;
    if (has_older_twin || (found.turn && is_of_another_workspace(*found.turn))) {
      return TurnLookup{};
    }
    return found;
  }

  Result<TurnLookup> by_text(const AnswerKeys& keys) {
    TRY(TurnLookup found, reader_.find(keys.same_instructions));
    if (found.turn || found.is_ambiguous || keys.any_instructions.empty()) {
      return found;
    }
    return reader_.find(keys.any_instructions);
  }

  [[nodiscard]] bool is_of_another_workspace(const StoredTurn& turn) const {
    return !request_.workspace.empty() && !turn.workspace.empty() &&
           turn.workspace != request_.workspace;
  }

  TurnReader& reader_;
  const chat::Request& request_;
  TurnLink link_;
  Earlier earlier_ = Earlier::kUnknown;
};

}  // namespace

void match_carried_turns(std::vector<StoredTurn> carried, std::span<SeenAnswer> answers) {
  match_by(&StoredTurn::fingerprint, &AnswerKeys::fingerprint, carried, answers);
  // The fingerprints no longer agree once a client has trimmed or edited earlier turns.
  match_by(&StoredTurn::digest, &AnswerKeys::digest, carried, answers);
}

Status find_stored_turns(TurnReader& reader, const chat::Request& request,
                         std::span<SeenAnswer> answers) {
  Recogniser recogniser(reader, request);
  const std::size_t steps_given_up = std::max<std::size_t>(answers.size() / kRecallStep, 1) - 1;
  for (SeenAnswer& answer : std::views::reverse(answers.subspan(steps_given_up * kRecallStep))) {
    const bool was_carried = answer.turn && answer.turn_key.empty();
    if (was_carried) {
      continue;
    }
    TRY(TurnLookup found, recogniser.find(answer));
    if (found.turn && !found.turn->is_format_1() && found.turn->digest != answer.keys.digest) {
      found.turn->transcript.clear();  // The client edited the answer, and its version stands.
    }
    answer.turn = std::move(found.turn);
    answer.turn_key = std::move(found.key);
  }
  return {};
}

}  // namespace sandgate::pipeline
