#include "gateway/pipeline/preview.h"

#include <algorithm>

#include "gateway/pipeline/conversation.h"
#include "gateway/pipeline/named_files.h"
#include "gateway/pipeline/paid_call.h"
#include "gateway/pipeline/planner.h"
#include "gateway/pipeline/preparation.h"
#include "gateway/pipeline/priced_options.h"

namespace sandgate::pipeline {

Result<RoutePreview> preview_request(const Context& context, const Caller& caller,
                                     chat::Request request, const RunOptions& options) {
  read_agent_suffix(request);
  TRY_OK(load_named_files(context, caller, options, request));
  Conversation conversation(context.turns, caller.user_id, options, request);
  TRY_OK(conversation.recall());
  TRY(const bool workspace_has_files, prepare(context, caller, options, {}, request));
  const PromptSize size = PromptSize::of(request);
  const Spendable spendable{request.max_cost};
  TRY(Plan plan,
      Planner(context, caller)
          .plan({request, size, spendable, workspace_has_files, conversation.last_answer()}));
  const router::Model& model = *plan.models.front();
  const credits::Tariff& tariff = context.billing.tariff();
  const credits::CallBounds bounds =
      bounds_of(context.settings, request, size, model, kMostToolUses);
  const NanoCredits worst = tariff.worst_case(model.price, bounds);
  return RoutePreview{std::move(plan.route), std::min(worst, spendable.left.value_or(worst)),
                      model.max_input_tokens};
}

}  // namespace sandgate::pipeline
