#include "gateway/pipeline/prompt_size.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/waiting.h"
#include "gateway/pipeline/code_tool.h"
#include "gateway/pipeline/pdf_size.h"
#include "gateway/providers/forwarding/native_request.h"

namespace sandgate::pipeline {
namespace {

constexpr std::int64_t kUsualBytesPerToken = 4;
constexpr std::int64_t kUsualTokensPerItem = 2;
constexpr std::int64_t kUsualTokensPerImage = 1200;
constexpr std::int64_t kUsualTokensPerPage = 600;
constexpr std::int64_t kUsualTokensPerDocument = 2000;
constexpr std::int64_t kUsualAudioBytesPerToken = 100;

constexpr std::int64_t kMostTokensPerItem = 16;
constexpr std::int64_t kMostTemplateTokens = 64;
constexpr std::int64_t kMostPreambleTokens = 1000;
// Gemini counts 32 tokens a second, and speech at 6 kbit/s is 1,000 bytes of base64 a second.
constexpr std::int64_t kLeastAudioBytesPerToken = 30;
// A provider reads a page as a picture and as its text. Text that is denser than two bytes a token
// is covered by what the picture leaves of its allowance.
constexpr std::int64_t kMostTokensPerPage = 4000;
constexpr std::int64_t kLeastPageBytesPerToken = 2;
constexpr std::int64_t kMostTokensPerImage = 16'000;
// OpenAI's cheap models count a picture as many more tokens, to bill it as the larger ones do.
constexpr std::int64_t kMostTokensPerImageIfCheap = 50'000;
constexpr NanoCredits kCheapInputRate = kNanoPerCredit / 4;

void add_document(std::string_view base64, PromptSize& size) {
  ++size.documents;
  if (const std::optional<PdfSize> pdf =
          off_loop([&] { return measure_pdf(from_base64(base64).value_or("")); })) {
    size.pages += pdf->pages;
    size.page_text_bytes += pdf->text_bytes;
  } else {
    ++size.unmeasured_documents;
  }
}

class Measurer {
 public:
  PromptSize measure(const chat::Request& request) {
    for (const chat::Message& message : request.messages) {
      add_item(message.name.size(), chat::CacheMark::kNone);
      for (const chat::Part& part : message.parts) {
        add(part);
      }
    }
    for (const chat::Tool& tool : request.tools) {
      add_item(tool.name.size() + tool.description.size() + tool.parameters.dump().size(),
               tool.cache);
    }
    const bool has_format = request.format.kind != chat::OutputFormat::Kind::kText;
    if (has_format) {
      add_item(request.format.schema.dump().size(), chat::CacheMark::kNone);
    }
    size_.has_preamble = has_format || !request.tools.empty();
    size_.longest_cache = std::max(size_.longest_cache, request.cache_whole_prompt);
    return size_;
  }

 private:
  void add_item(std::size_t bytes, chat::CacheMark cache) {
    ++size_.items;
    size_.text_bytes += static_cast<std::int64_t>(bytes);
    size_.longest_cache = std::max(size_.longest_cache, cache);
  }

  void add(const chat::Part& part) {
    const auto measure_content = [this](const auto& content) { return this->add_content(content); };
    add_item(std::visit(measure_content, part.content), part.cache);
    if (!part.state.origin.empty()) {
      size_.opaque_bytes += std::ssize(part.state.data.dump());
    }
  }

  // Each returns the bytes of text in the content.
  template <typename WithText>
  std::size_t add_content(const WithText& content) {
    return content.text.size();
  }

  std::size_t add_content(const chat::ToolCall& call) {
    code_calls_.note(call);
    return call.id.size() + call.name.size() + call.arguments.size();
  }

  std::size_t add_content(const chat::ToolResult& result) {
    if (code_calls_.answered_by(result)) {
      size_.charts += std::ssize(result.media);
    } else {
      for (const chat::Media& media : result.media) {
        add_content(media);
      }
    }
    return result.call_id.size() + result.text.size();
  }

  static std::size_t add_content(const chat::HostedCall& call) {
    std::size_t bytes = call.id.size() + call.url.size();
    for (const std::string& query : call.queries) {
      bytes += query.size();
    }
    return bytes;
  }

  std::size_t add_content(const chat::HostedResult& result) {
    std::size_t bytes = result.call_id.size() + result.error.size();
    for (const chat::WebPage& page : result.pages) {
      ++size_.items;
      bytes += page.url.size() + page.title.size() + page.text.size();
    }
    for (const chat::Media& media : result.media) {
      bytes += add_content(media);
    }
    return bytes;
  }

  std::size_t add_content(const chat::Media& media) {
    if (media.kind == chat::Media::Kind::kImage) {
      ++size_.images;
    } else if (media.kind == chat::Media::Kind::kDocument) {
      add_document(media.base64, size_);
    } else {
      size_.has_audio = true;
      size_.audio_bytes += std::ssize(media.base64);
    }
    return media.filename.size();
  }

  PromptSize size_;
  CodeCalls code_calls_;
};

}  // namespace

std::int64_t estimate_tokens(std::int64_t text_bytes) {
  return (text_bytes + kUsualBytesPerToken - 1) / kUsualBytesPerToken;
}

PromptSize PromptSize::of(const chat::Request& request) { return Measurer().measure(request); }

PromptSize PromptSize::of(const forwarding::NativeRequest& request) {
  const forwarding::PromptContents& prompt = request.prompt;
  const chat::Request& outline = request.outline;
  PromptSize size{.text_bytes = prompt.text_bytes,
                  .opaque_bytes = prompt.opaque_bytes,
                  .items = prompt.items,
                  .images = std::ssize(prompt.images),
                  .unmeasured_documents = prompt.other_files,
                  .audio_bytes = prompt.audio_bytes,
                  .has_audio = prompt.has_audio,
                  .has_preamble = !outline.tools.empty() || outline.hosted.any() ||
                                  outline.format.kind != chat::OutputFormat::Kind::kText,
                  .longest_cache = prompt.longest_cache};
  for (const forwarding::JsonView pdf : prompt.pdfs) {
    const std::string data = pdf.text();
    // Base64 has no comma, so one ends the head of a data URL.
    add_document(std::string_view(data).substr(data.find(',') + 1), size);
  }
  return size;
}

std::int64_t PromptSize::estimated_tokens() const {
  return estimate_tokens(text_bytes + page_text_bytes) + items * kUsualTokensPerItem +
         (images + charts) * kUsualTokensPerImage + pages * kUsualTokensPerPage +
         unmeasured_documents * kUsualTokensPerDocument + audio_bytes / kUsualAudioBytesPerToken;
}

std::int64_t PromptSize::most_tokens(const router::Model& model) const {
  if (unmeasured_documents > 0) {
    return model.max_input_tokens;
  }
  const bool is_cheap = model.family == "gpt" && model.price.rates.input < kCheapInputRate;
  const std::int64_t per_image = is_cheap ? kMostTokensPerImageIfCheap : kMostTokensPerImage;
  const std::int64_t per_page = is_cheap ? kMostTokensPerImageIfCheap : kMostTokensPerPage;
  const std::int64_t pictures = images + (model.capabilities.vision ? charts : 0);
  const std::int64_t media = pictures * per_image + pages * per_page +
                             page_text_bytes / kLeastPageBytesPerToken +
                             audio_bytes / kLeastAudioBytesPerToken;
  // No token is shorter than a byte.
  const std::int64_t most = text_bytes + opaque_bytes + media + items * kMostTokensPerItem +
                            kMostTemplateTokens + (has_preamble ? kMostPreambleTokens : 0);
  return std::min(most, model.max_input_tokens);
}

bool caches_on_request(const router::Model& model) { return model.family == "claude"; }

std::int64_t warm_tokens_after(const router::Model& model, const TokenUsage& usage) {
  return caches_on_request(model) ? usage.total_input() - usage.input : usage.total_input();
}

}  // namespace sandgate::pipeline
