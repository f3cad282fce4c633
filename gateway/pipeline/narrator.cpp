#include "gateway/pipeline/narrator.h"

#include "gateway/pipeline/sandbox_tools.h"

namespace sandgate::pipeline {

Narrator::Narrator(const chat::Request& request, Millis keep_alive, Listener& listener,
                   Outcome& outcome)
    : request_(request), keep_alive_(keep_alive), listener_(listener), outcome_(outcome) {
  outcome.choices.resize(request.choices);
}

void Narrator::on_begin(Started started) {
  outcome_.output_cap_was_lowered = started.lowered_output_cap.has_value();
  if (!has_started()) {
    started.route = outcome_.route;
    started.workspace = outcome_.workspace;
    started.container_lifetime = outcome_.container_lifetime;
    tell({std::move(started)});
  }
}

void Narrator::on_delta(chat::Delta delta) {
  if (delta.choice < 0 || delta.choice >= request_.choices) {
    return;
  }
  if (delta.choice == 0) {
    round_.answer.add(delta);
  }
  if (delta.as<chat::Finish>() != nullptr) {
    outcome_.choices[delta.choice].add(delta);  // Told by finish(), once the charge is on disk.
  } else if (!request_.code_interpreter || filter(delta)) {
    pass_on(std::move(delta));
  }
}

bool Narrator::filter(chat::Delta& delta) {
  if (auto* arguments = std::get_if<chat::ToolCallDelta>(&delta.content)) {
    const auto shown = round_.client_index_of_call.find(arguments->index);
    if (shown == round_.client_index_of_call.end()) {
      return false;
    }
    arguments->index = shown->second;
    return true;
  }
  if (delta.as<chat::StateDelta>() != nullptr) {
    return !round_.last_part_is_hidden;
  }

  round_.last_part_is_hidden = false;
  if (auto* start = std::get_if<chat::ToolCallStart>(&delta.content)) {
    round_.last_part_is_hidden = is_sandbox_tool(request_, start->name);
    if (!round_.last_part_is_hidden) {
      start->index = round_.client_index_of_call[start->index] = client_calls_++;
    }
  } else if (auto* text = std::get_if<chat::TextDelta>(&delta.content)) {
    if (request_.format.kind != chat::OutputFormat::Kind::kText) {
      // Remarks between runs would spoil the JSON that the client asked for.
      round_.withheld_text += text->text;
      round_.last_part_is_hidden = true;
    } else if (!text->text.empty() && !std::exchange(round_.has_text, true) &&
               std::exchange(has_text_, true)) {
      text->text.insert(0, "\n\n");
    }
  }
  return !round_.last_part_is_hidden;
}

bool Narrator::should_stop() {
  if (steady_ms() - last_told_ >= keep_alive_) {
    last_told_ = steady_ms();
    listener_.on_event({KeepAlive{}});
  }
  return listener_.should_stop();
}

chat::Choice Narrator::take_round(bool has_succeeded) {
  Round ended = std::exchange(round_, {});
  const bool calls_code =
      chat::tool_calls_of(ended.answer.message).size() > ended.client_index_of_call.size();
  if (has_succeeded && !ended.withheld_text.empty() && !calls_code) {
    pass_on({chat::TextDelta{std::move(ended.withheld_text)}});
  }
  return std::move(ended.answer);
}

void Narrator::tell(Event event) {
  event.number = ++events_;
  last_told_ = steady_ms();
  listener_.on_event(event);
}

void Narrator::say(std::string text) {
  on_delta({chat::TextDelta{std::move(text)}});
  round_ = {};
}

void Narrator::finish(const chat::Finish& first_choice) {
  outcome_.choices.front().finish = first_choice;
  for (int choice = 0; choice < request_.choices; ++choice) {
    tell({chat::Delta{outcome_.choices[choice].finish, choice}});
  }
}

void Narrator::pass_on(chat::Delta delta) {
  outcome_.choices[delta.choice].add(delta);
  tell({std::move(delta)});
}

}  // namespace sandgate::pipeline
