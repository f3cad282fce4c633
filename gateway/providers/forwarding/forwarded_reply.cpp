#include "gateway/providers/forwarding/forwarded_reply.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gateway/providers/decoding/provider_errors.h"

namespace sandgate::forwarding {
namespace {

using providers::Decoded;
using providers::ProviderFault;

// Blank lines are DeepSeek's keep-alive before a whole body; the last three are a byte order mark.
constexpr std::string_view kLeadingPadding = " \t\r\n\xEF\xBB\xBF";
constexpr std::string_view kErrorField = "error:";  // Older llama.cpp servers.

bool names_account(std::string_view text) {
  return text.contains("org-") || text.contains("proj_");
}

std::unexpected<ProviderFault> oversized_reply() {
  return providers::broken_reply(
      fmt::format("the reply has a piece of more than {} bytes", kMaxReplyPieceBytes));
}

}  // namespace

std::unique_ptr<ForwardedReply> ForwardedReply::make(const NativeRequest& request,
                                                     const router::Model& model) {
  switch (request.dialect) {
    case Dialect::kMessages:
      return make_forwarded_messages(request, model);
    case Dialect::kResponses:
      return make_forwarded_responses(request, model);
    case Dialect::kChatCompletions:
      break;
  }
  return make_forwarded_chat(request, model);
}

ForwardedReply::ForwardedReply(const NativeRequest& request, const router::Model& model)
    : request_(request), model_(model) {
  notes_.choices.resize(request.outline.choices);
}

Decoded<bool> ForwardedReply::feed(std::string_view bytes, std::string& out) {
  if (form_ == Form::kUnknown) {
    bytes.remove_prefix(std::min(bytes.find_first_not_of(kLeadingPadding), bytes.size()));
    if (bytes.empty()) {
      return false;
    }
    const bool is_event = std::string_view("de:ir").contains(bytes.front());
    form_ = is_event ? Form::kStream : Form::kWhole;
    has_wrong_form_ = is_event && !request_.outline.stream;
  }
  if (has_wrong_form_) {
    return std::unexpected(ProviderFault{.kind = ProviderFault::Kind::kBadRequest});
  }
  if (form_ == Form::kWhole) {
    body_ += bytes;
    return body_.size() > kMaxReplyPieceBytes ? Decoded<bool>(oversized_reply()) : false;
  }
  framer_.add(bytes);
  Decoded<bool> had_output = pass_events(out);
  if (had_output && framer_.unfinished_bytes() > kMaxReplyPieceBytes) {
    return oversized_reply();
  }
  return had_output;
}

Decoded<void> ForwardedReply::finish(std::string& out) {
  if (form_ != Form::kWhole) {
    framer_.end();
    // An event that the end cut in two is no JSON.
    if (const Decoded<bool> passed = pass_events(out); !passed) {
      return last_event_was_read_ ? std::unexpected(passed.error()) : providers::cut_off_reply();
    }
    return check_end();
  }
  const Result<JsonView> body = index_.read(body_, JsonIndex::Source::kReply);
  if (!body) {
    return providers::broken_reply("the reply is not valid JSON");
  }
  if (request_.outline.stream && !body->has("error")) {
    has_wrong_form_ = true;
    return std::unexpected(ProviderFault{.kind = ProviderFault::Kind::kBadRequest});
  }
  return read_whole(*body);
}

Decoded<bool> ForwardedReply::pass_events(std::string& out) {
  bool had_output = false;
  while (framer_.next(event_)) {
    const Decoded<Part> part = classify(event_);
    if (!part) {
      return std::unexpected(part.error());
    }
    if (*part == Part::kOutput && !std::exchange(has_output_, true)) {
      out += std::exchange(body_, {});
    }
    had_output = had_output || *part == Part::kOutput || *part == Part::kEnding;
    if (*part == Part::kOmitted) {
      continue;
    }
    if (*part == Part::kEnding || !ending_.empty()) {
      ending_.push_back(event_);
    } else {
      (has_output_ ? out : body_) += event_.text;
    }
  }
  return had_output;
}

Decoded<ForwardedReply::Part> ForwardedReply::classify(RawEvent& event) {
  std::string_view data = event.data();
  if (data == "[DONE]") {
    return request_.dialect == Dialect::kChatCompletions ? Part::kOmitted : Part::kFiller;
  }
  if (event.text.starts_with(kErrorField)) {
    const Json error = Json::parse(event.text.substr(kErrorField.size())).value_or(Json());
    return std::unexpected(providers::classify_inline_error(Json::object({{"error", error}})));
  }
  data = data.empty() && event.text.starts_with('{') ? event.text : data;
  if (data.empty()) {
    return Part::kFiller;
  }
  const JsonView view = reread(data);
  last_event_was_read_ = view.exists();
  if (!view.exists()) {
    return providers::broken_reply("the reply is not valid JSON");
  }
  return read_event(view, event);
}

std::string ForwardedReply::closing(const Totals& totals) {
  return request_.outline.stream ? std::exchange(body_, {}) + close_stream(totals) : whole(totals);
}

std::string ForwardedReply::whole(const Totals& totals) { return with_totals(body_, totals); }

void ForwardedReply::add_totals(JsonView holder, const Totals& totals, JsonEdits& edits) const {
  if (holder["usage"].is_object()) {
    edits.set(holder["usage"], "cost", totals.usage["cost"].dump());
  } else {
    edits.set(holder, "usage", totals.usage.dump());
  }
  edits.set(holder, "sandgate", totals.extension.dump());
}

void ForwardedReply::count_output(JsonView piece) {
  notes_.output_bytes += piece.text_bytes();
  notes_.output_pieces += piece.text_bytes() > 0 ? 1 : 0;
}

ProviderFault ForwardedReply::fault_in(JsonView data, const RawEvent& event) {
  using Kind = ProviderFault::Kind;
  ProviderFault fault = providers::classify_inline_error(tree_of(data));
  const bool is_about_account = fault.kind == Kind::kBadKey || fault.kind == Kind::kNoQuota ||
                                fault.kind == Kind::kRateLimited || names_account(data.raw());
  if (!is_about_account && event.data_size > 0) {
    error_event_ = event;
  }
  return fault;
}

std::string ForwardedReply::quoted_error(const Totals& totals) {
  if (!error_event_) {
    return {};
  }
  const JsonView data = reread(error_event_->data());
  JsonEdits edits;
  edits.remove(data["user_id"]);
  add_totals(data, totals, edits);
  return error_event_->with_data(edits.apply(data));
}

JsonView ForwardedReply::reread(std::string_view data) {
  indexed_ = data;
  return index_.read(indexed_, JsonIndex::Source::kReply).value_or(JsonView());
}

std::string ForwardedReply::with_totals(std::string_view data, const Totals& totals) {
  const JsonView holder = reread(data);
  JsonEdits edits;
  add_totals(holder, totals, edits);
  return edits.apply(holder);
}

std::string ForwardedReply::ending_with_totals(std::size_t carrier, const Totals& totals) {
  std::string out;
  for (std::size_t position = 0; position < ending_.size(); ++position) {
    const RawEvent& event = ending_[position];
    out += position == carrier ? event.with_data(with_totals(event.data(), totals)) : event.text;
  }
  return out;
}

std::optional<std::string> shown_refusal(std::string body) {
  JsonIndex index;
  const JsonView root = index.read(body, JsonIndex::Source::kReply).value_or(JsonView());
  if (!root["error"]["message"].is_string() || names_account(body)) {
    return std::nullopt;
  }
  JsonEdits edits;
  edits.remove(root["user_id"]);  // OpenRouter's name for the operator.
  return edits.apply(root);
}

Json tree_of(JsonView value) {
  Json tree;
  if (value.is_object()) {
    Json::Object& members = tree.edit_members();
    members.reserve(value.size());
    for (const JsonView member : value) {
      members.push_back({std::string(member.key()), tree_of(member)});
    }
  } else if (value.is_array()) {
    Json::Array& items = tree.edit_items();
    items.reserve(value.size());
    for (const JsonView item : value) {
      items.push_back(tree_of(item));
    }
  } else if (value.is_string()) {
    tree = value.text();
  } else if (const std::optional<std::int64_t> integer = value.integer()) {
    tree = *integer;
  } else if (!value.is_null()) {
    tree = Json::parse(value.raw()).value_or(Json());
  }
  return tree;
}

}  // namespace sandgate::forwarding
