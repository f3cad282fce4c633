// Requests as OpenTelemetry traces, in OTLP's JSON form and with the GenAI conventions.
#pragma once

#include <span>

#include "common/request_notes.h"

namespace sandgate::requests {

// False if the caller's `traceparent` says that its trace is not sampled.
bool is_sampled(const RequestNotes& notes);
// A span for each request, with one under it for each attempt and each execution.
Json export_request(std::span<const RequestNotes> requests, const std::string& service_name);

}  // namespace sandgate::requests
