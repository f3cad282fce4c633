// Private to the transport: libcurl's options for a call whose reply is read while it arrives.
#pragma once

#include "gateway/http/client/transfer_state.h"

namespace sandgate::http {

// Sets `transfer.curl` up from `transfer.call`.
void prepare_curl(TransferState& transfer);

}  // namespace sandgate::http
