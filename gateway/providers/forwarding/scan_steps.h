// The steps of NativeRequest::scan(). Each returns false if the request needs translation.
#pragma once

#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::forwarding {

// Reads one list of tools, or one tool, wherever it stands.
bool scan_tools(JsonView tools, NativeRequest& request);
bool scan_tool(JsonView tool, NativeRequest& request);
// Walks the whole body: it measures the prompt, and looks for what must not reach a provider.
bool scan_prompt(NativeRequest& request);

}  // namespace sandgate::forwarding
