// One call that is forwarded: hold its worst case, relay the reply, and settle what it used.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gateway/pipeline/narrator.h"
#include "gateway/pipeline/native_client.h"
#include "gateway/pipeline/paid_call.h"

namespace sandgate::pipeline {

struct ForwardedCall {
  const PaidCall& paid;  // Its request is the outline.
  NativeClient& client;
  std::string_view opening;  // Of the conversation, which keeps it to one key.
  bool omits_reasoning = false;
};

struct ForwardedReceipt {
  Receipt receipt;
  // The answer in neutral form, only where its provider may want state back that clients drop.
  std::optional<std::vector<chat::Choice>> choices;
};

// Like call_and_settle(). The reply's last events stay in `client.forwarded`.
ForwardedReceipt forward_and_settle(const Context& context, const ForwardedCall& call,
                                    Narrator& narrator);

}  // namespace sandgate::pipeline
