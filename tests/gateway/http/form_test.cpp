#include "gateway/http/form.h"

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/catch.h"

namespace sandgate::http {
namespace {

constexpr std::string_view kTypeWithB = "multipart/form-data; boundary=b";

Result<Form> parse_form(std::string_view type, std::string_view body, std::size_t piece = 1,
                        PartOpener open_part = {}) {
  TRY(FormParser parser,
      FormParser::start(type, std::move(open_part), [](std::size_t) { return Status(); }));
  for (std::size_t at = 0; at < body.size(); at += piece) {
    TRY_OK(parser.feed(body.substr(at, piece)));
  }
  return parser.finish();
}

std::string one_part(std::string_view parameters) {
  return "--b\r\nContent-Disposition: form-data; " + std::string(parameters) + "\r\n\r\nx\r\n--b--";
}

TEST_CASE("a written form is read back whole, however its bytes are split") {
  std::mt19937 random(14);
  const auto noise = [&random](std::size_t most) {
    constexpr std::string_view kAwkward = "\r\n-\"\\;= a";
    std::string text(random() % most, ' ');
    for (char& each : text) {
      each = kAwkward[random() % kAwkward.size()];
    }
    return text;
  };
  for (int round = 0; round < 200; ++round) {
    const Form form{
        {{.name = noise(9), .content = noise(9)}, {"file", noise(12), "audio/wav", noise(300)}}};
    const WrittenForm written = write_form(form);
    const Result<Form> read = parse_form(written.content_type, written.body, 1 + random() % 90);
    REQUIRE(read);
    REQUIRE(read->parts.size() == 2);
    for (std::size_t at = 0; at < 2; ++at) {
      CHECK(read->parts[at].name == form.parts[at].name);
      CHECK(read->parts[at].filename == form.parts[at].filename);
      CHECK(read->parts[at].content_type == form.parts[at].content_type);
      CHECK(read->parts[at].content == form.parts[at].content);
    }
  }
}

TEST_CASE("a file's name is read as each kind of client writes it") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"(name="file"; filename="year=2026; 100%25.csv")", "year=2026; 100%25.csv"},
      {R"(filename="a %22b%22.txt"; name=file)", "a \"b\".txt"},
      {R"(name="file"; filename="a \"b\".txt")", "a \"b\".txt"},
      {R"(name=file; filename=e.txt; filename*=utf-8''%C3%A9.txt)", "é.txt"},
  };
  for (const auto& [parameters, name] : cases) {
    const Result<Form> form = parse_form("Multipart/Form-Data; charset=utf-8; boundary=\"b\"",
                                         "preamble\r\n" + one_part(parameters) + "\r\nepilogue");
    REQUIRE(form);
    CHECK(form->text("file") == "x");
    CHECK(form->parts.at(0).filename == name);
  }
}

TEST_CASE("a part goes to its sink and is not kept") {
  std::string sunk;
  const Result<Form> form =
      parse_form(kTypeWithB, one_part("name=file"), 1, [&sunk](const FormPart&) {
        return PartSink([&sunk](std::string_view bytes) {
          sunk += bytes;
          return Status();
        });
      });
  REQUIRE(form);
  CHECK(sunk == "x");
  CHECK(form->text("file").empty());
}

TEST_CASE("a malformed or oversized form is refused with its cause") {
  std::string many;
  for (int part = 0; part < 300; ++part) {
    many += "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n\r\n";
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "closing boundary"},
      {"--b\r\nContent-Disposition: form-data; name=a\r\n\r\nhalf", "closing boundary"},
      {one_part("filename=a"), "without a name"},
      {one_part("name=" + std::string(20'000, 'a')), "16 KB"},
      {"--bb\r\n", "inside a part"},
      {many, "256 parts"},
  };
  for (const auto& [body, cause] : cases) {
    const Result<Form> form = parse_form(kTypeWithB, body, 512);
    REQUIRE_FALSE(form);
    CHECK(form.error().message.contains(cause));
  }
}

}  // namespace
}  // namespace sandgate::http
