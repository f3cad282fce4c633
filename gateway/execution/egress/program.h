// The egress process. It reads what sandboxes and outside hosts send, so it is apart from the
// server: it has none of its memory, its environment or its files.
#pragma once

namespace sandgate::egress {

// Returns the exit code, once the server has let go of it.
int run_program();

}  // namespace sandgate::egress
