// Puts the operator's prompts to models through a running server, as any client would. The key's
// spending cap is the budget, so the ledger enforces it.
#pragma once

#include <string>
#include <vector>

#include "common/json.h"
#include "gateway/admin/routing/exam.h"
#include "gateway/http/client/blocking_client.h"
#include "router/catalogue.h"
#include "router/router.h"

namespace sandgate::routing {

struct Mark {
  std::string model;  // As its results are counted.
  bool has_passed = false;
  NanoCredits cost = 0;
};

struct MarkedQuestion {
  router::Task task = router::Task::kSimple;
  double difficulty = 0;
  std::vector<Mark> marks;
};

class Examiner {
 public:
  // With no `models`, each prompt goes to those that the three modes would choose or fall back on.
  Examiner(std::string url, std::string key, const router::Catalogue& catalogue,
           const router::Router& router, std::vector<std::string> models)
      : url_(std::move(url)),
        key_(std::move(key)),
        catalogue_(catalogue),
        router_(router),
        models_(std::move(models)) {}

  // kNoCredit once the budget does not cover a whole answer.
  Result<MarkedQuestion> examine(const Question& question);

 private:
  Result<Json> send(const char* method, const std::string& path, const std::string& body);
  Result<Json> post(const std::string& path, const Json& body) {
    return send("POST", path, body.dump());
  }
  Result<std::vector<std::string>> candidates(const Question& question, MarkedQuestion& marked);
  Result<Mark> ask(const std::string& model, const Question& question, const MarkedQuestion& about);
  Result<bool> passes_check(const std::string& answer, const Question& question);

  std::string url_;
  std::string key_;
  const router::Catalogue& catalogue_;
  const router::Router& router_;
  std::vector<std::string> models_;
  http::BlockingClient client_;
};

}  // namespace sandgate::routing
