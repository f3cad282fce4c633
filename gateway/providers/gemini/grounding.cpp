#include "gateway/providers/gemini/grounding.h"

#include <algorithm>
#include <utility>

#include "gateway/providers/gemini/generate_content.h"

namespace sandgate::providers {
namespace {

using chat::HostedKind;

chat::WebPage page_of(const Json& chunk) {
  return {.url = chunk["web"]["uri"].as_string(), .title = chunk["web"]["title"].as_string()};
}

// The members are in camel case in metadata, and in snake case in a part.
void add_retrieval(const Json& retrieval, chat::HostedResult& result) {
  const bool is_camel = retrieval.has("retrievedUrl");
  const Json& status = retrieval[is_camel ? "urlRetrievalStatus" : "url_retrieval_status"];
  if (status.as_string().ends_with("SUCCESS")) {
    result.pages.push_back(
        {.url = retrieval[is_camel ? "retrievedUrl" : "retrieved_url"].as_string()});
  }
  result.error = result.pages.empty() ? "url_not_accessible" : "";
}

}  // namespace

std::vector<std::string> Grounding::new_queries(const Json& queries) {
  std::vector<std::string> added;
  for (const Json& query : queries.items()) {
    if (!query.as_string().empty() && queries_.insert(query.as_string()).second) {
      added.push_back(query.as_string());
    }
  }
  return added;
}

bool Grounding::read_part(const Json& part, AnswerWriter& answer) {
  const Json& use = part[part.has("toolCall") ? "toolCall" : "toolResponse"];
  const std::string& type = use["toolType"].as_string();
  if (!type.starts_with("GOOGLE_SEARCH") && type != "URL_CONTEXT") {
    return false;
  }
  const HostedKind kind = type == "URL_CONTEXT" ? HostedKind::kWebFetch : HostedKind::kWebSearch;
  chat::ProviderState state{.origin = std::string(kGeminiOrigin),
                            .data = Json::object({{"block", part}})};
  if (part.has("toolCall")) {
    fetches_ += std::ssize(use["args"]["urls"].items());
    answer.hosted_call({.kind = kind,
                        .id = use["id"].as_string(),
                        .queries = new_queries(use["args"]["queries"]),
                        .url = use["args"]["urls"].at(0).as_string()},
                       std::move(state));
    return true;
  }
  chat::HostedResult result{
      .kind = kind, .call_id = use.has("id") ? use["id"].as_string() : answer.last_hosted_id()};
  for (const Json& retrieval : use["response"]["url_metadata"].items()) {
    add_retrieval(retrieval, result);
  }
  answer.hosted_result(std::move(result), std::move(state));
  return true;
}

void Grounding::read_uses(const Json& candidate, AnswerWriter& answer) {
  const Json& grounding = candidate["groundingMetadata"];
  if (auto queries = new_queries(grounding["webSearchQueries"]); !queries.empty()) {
    chat::HostedResult result{.call_id = answer.hosted_call({.queries = std::move(queries)})};
    for (const Json& chunk : grounding["groundingChunks"].items()) {
      if (chunk.has("web")) {
        result.pages.push_back(page_of(chunk));
      }
    }
    answer.hosted_result(std::move(result));
  }
  if (grounding.has("searchEntryPoint")) {
    answer.drop("searchEntryPoint");
  }
  if (fetches_ > 0) {
    return;
  }
  for (const Json& retrieval : candidate["urlContextMetadata"]["urlMetadata"].items()) {
    chat::HostedResult result{
        .kind = HostedKind::kWebFetch,
        .call_id = answer.hosted_call(
            {.kind = HostedKind::kWebFetch, .url = retrieval["retrievedUrl"].as_string()})};
    add_retrieval(retrieval, result);
    answer.hosted_result(std::move(result));
    ++fetches_;
  }
}

// A segment's offsets are sometimes a byte off, so its text decides.
void Grounding::read_citations(const Json& candidate, AnswerWriter& answer) {
  const Json& grounding = candidate["groundingMetadata"];
  for (const Json& support : grounding["groundingSupports"].items()) {
    const Json& segment = support["segment"];
    for (const Json& index : support["groundingChunkIndices"].items()) {
      chat::WebPage page =
          page_of(grounding["groundingChunks"].at(static_cast<std::size_t>(index.as_int())));
      if (!page.url.empty()) {
        answer.cite_passage({.url = std::move(page.url), .title = std::move(page.title)},
                            segment["text"].as_string(), segment["startIndex"].as_int());
      }
    }
  }
}

}  // namespace sandgate::providers
