// The operator's commands. gateway/main/main.cpp puts them on the command line.
#pragma once

#include "gateway/base/command.h"

namespace sandgate::cli {

Commands account_commands();
Commands catalogue_commands();
Commands doctor_commands();
Commands evaluation_commands();
Commands host_commands();
Commands master_key_commands();
Commands routing_commands();
Commands runtime_commands();
Commands storage_commands();

}  // namespace sandgate::cli
