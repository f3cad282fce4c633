// Turns the events of E2B's interpreter into what a cell of a local session gives.
#pragma once

#include "executor/session.h"

namespace sandgate::remote {

// A result, and its picture, which has yet to become a file.
struct Shown {
  executor::RichResult result;
  std::string picture;
  std::string ending;
};

// `observer` must outlive it.
class EventReader {
 public:
  EventReader(executor::Language language, const executor::RunObserver& observer)
      : language_(language), observer_(observer) {}

  // Takes the reply in pieces that are split anywhere.
  void feed(std::string_view bytes);

  int exit_code = 0;
  std::int64_t execution_count = 0;
  std::int64_t output_bytes = 0;
  bool has_lost_interpreter = false;
  bool has_dropped_result = false;
  std::vector<Shown> shown;

 private:
  void take(const Json& event);
  void take_error(const Json& event);
  void take_result(const Json& event);
  void emit(executor::Stream stream, std::string_view text);

  executor::Language language_;
  const executor::RunObserver& observer_;
  std::string line_;
  std::size_t shown_bytes_ = 0;
};

}  // namespace sandgate::remote
