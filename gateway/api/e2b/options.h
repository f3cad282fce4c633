// What a client asks for when it creates or lists sandboxes.
#pragma once

#include "common/json_fields.h"
#include "executor/settings.h"
#include "gateway/execution/machines/machine_records.h"

namespace sandgate::api::e2b {

Result<execution::MachineOptions> parse_options(const Json& body,
                                                const executor::Settings& settings);
Result<Millis> parse_timeout(const JsonFields& fields, const executor::Settings& settings);
Result<std::optional<Millis>> parse_retention(const JsonFields& fields);
// An object of texts that can be environment variables. It is empty if the field is absent.
Result<Json> variables_in(const JsonFields& fields, std::string_view key);
// Whether `metadata` has every pair of the filter, which is written as a query.
bool matches_filter(const Json& metadata, std::string_view filter);

}  // namespace sandgate::api::e2b
