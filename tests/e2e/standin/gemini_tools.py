"""What Gemini's replies show of the tools that it runs."""

import secrets

from .hosted import Drawing, Fetch, Search, of_kind, web_citations
from .wire import sign

TOOL_TYPES = {"web_search": "GOOGLE_SEARCH_WEB", "web_fetch": "URL_CONTEXT"}


def shows_invocations(request):
    return (request.body.get("toolConfig") or {}).get("includeServerSideToolInvocations")


def invocation_signature(invocation):
    return sign("gemini", invocation["id"], invocation["toolType"])


def parts_for(request, answer):
    for use in answer.uses:
        if isinstance(use, Drawing):
            picture = {"mimeType": "image/png", "data": use.base64}
            yield {"inlineData": picture, "thoughtSignature": sign("gemini", use.base64)}
        elif shows_invocations(request):
            shared = {"id": secrets.token_hex(4), "toolType": TOOL_TYPES[use.kind]}
            signed = {"thoughtSignature": invocation_signature(shared)}
            if isinstance(use, Search):
                asked, found = {"queries": [use.query]}, {"search_suggestions": "<div></div>"}
            else:
                asked, found = {"urls": [use.page.url]}, {"url_metadata": [_snake_retrieval(use)]}
            yield {"toolCall": {**shared, "args": asked}, **signed}
            yield {"toolResponse": {**shared, "response": found}, **signed}


def _retrieval(fetch):
    status = f"URL_RETRIEVAL_STATUS_{'ERROR' if fetch.error else 'SUCCESS'}"
    return {"retrievedUrl": fetch.page.url, "urlRetrievalStatus": status}


def _snake_retrieval(fetch):
    names = ("retrieved_url", "url_retrieval_status")
    return dict(zip(names, _retrieval(fetch).values(), strict=True))


def metadata_for(request, answer):
    """For the last chunk. An answer that goes on to call a function has none."""
    searches, fetches = of_kind(answer.uses, Search), of_kind(answer.uses, Fetch)
    if answer.calls or not (searches or fetches):
        return {}
    pages = [page for search in searches for page in search.pages] + [f.page for f in fetches]
    text, supports = "".join(answer.text), []
    for cite, start, end in web_citations(answer):
        place = {"startIndex": len(text[:start].encode()), "endIndex": len(text[:end].encode())}
        segment = {name: at for name, at in place.items() if at} | {"text": cite.passage}
        supports.append({"segment": segment, "groundingChunkIndices": [pages.index(cite.page)]})
    grounding = {
        "webSearchQueries": [search.query for search in searches],
        "groundingChunks": [{"web": {"uri": page.url, "title": page.title}} for page in pages],
        "groundingSupports": supports,
    }
    metadata = {"groundingMetadata": {name: value for name, value in grounding.items() if value}}
    if fetches and not shows_invocations(request):
        metadata["urlContextMetadata"] = {"urlMetadata": [_retrieval(fetch) for fetch in fetches]}
    return metadata
