// The pictures that code makes, as a model is shown them. They stay within the narrowest limits of
// any vendor, so that every model can go on with the conversation.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "common/config.h"
#include "gateway/chat/message.h"

namespace sandgate::pipeline {

constexpr std::size_t kLargestChartBytes = 2 * kMiB;

// Nothing unless the bytes are a PNG that the providers take. A large one is made smaller.
std::optional<chat::Media> chart_from(std::string_view bytes);

void remove_charts(std::vector<chat::Message>& messages);
// Removes the oldest charts if the media are too many or too large for one request. Those of five
// runs go at a time, so that the prompt's beginning seldom changes.
void remove_excess_charts(std::vector<chat::Message>& messages);

}  // namespace sandgate::pipeline
