// The Python scripts that the chat runs in the sandbox.
#pragma once

#include <string>

#include "common/crypto.h"
#include "common/embedded.h"
#include "common/result.h"

namespace sandgate {
EmbeddedFiles web_scripts();
}

namespace sandgate::web {

// In hex, so that it can stand inside another program.
inline std::string script_in_hex(std::string_view name) {
  const EmbeddedFile* script = find_embedded(web_scripts(), name);
  CHECK_INVARIANT(script != nullptr);
  return to_hex(script->content);
}

}  // namespace sandgate::web
