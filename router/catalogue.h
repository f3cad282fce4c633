// The models that can be served, and the names by which clients ask for them.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"
#include "router/model.h"

namespace sandgate::router {

// All that a catalogue holds.
struct Listing {
  std::vector<Model> models;
  // "claude" to a model's id, or to a line such as "anthropic/claude-sonnet-*".
  std::map<std::string, std::string> aliases;
  std::map<std::string, std::string> refused;  // The id of a row that is not served, and why.
  // When a price change comes near or begins, or a model retires. Build the listing again then.
  UnixMillis valid_until = std::numeric_limits<UnixMillis>::max();
  bool serves_unknown = true;  // Whether an id that is not listed may be tried.
};

// Says whether a provider, such as "openai", has a key or an address.
using IsConfigured = std::function<bool(std::string_view provider)>;

// Thread-safe. It never hands out a model without a valid price. "auto" and "demo" are not in it.
class Catalogue {
 public:
  explicit Catalogue(Listing listing);
  Catalogue(const Catalogue&) = delete;
  Catalogue& operator=(const Catalogue&) = delete;
  ~Catalogue();

  // Takes effect as a whole. Models that were handed out stay valid.
  void replace(Listing listing);
  // Rises with each replace(), for those who keep something derived from the models.
  [[nodiscard]] std::uint64_t generation() const;

  // Every model, configured or not, sorted by id.
  [[nodiscard]] std::vector<ModelPtr> models() const;
  // Each with the id of the newest model that it stands for.
  [[nodiscard]] std::map<std::string, std::string> aliases() const;
  // By its exact id, configured or not. Null if there is none.
  [[nodiscard]] ModelPtr find(std::string_view id) const;
  // The same, or else the model of which this id names a snapshot.
  [[nodiscard]] ModelPtr find_at_any_date(std::string_view id) const;

  // The model with this exact id if its provider is configured, or else the first of its
  // equivalents whose provider is. Null otherwise.
  [[nodiscard]] ModelPtr reachable(std::string_view id, const IsConfigured& is_configured) const;

  // Takes "provider/id", a bare id or an alias, without ":agent", and applies reachable().
  // For an unknown id whose provider is clear, it makes a model with a provisional price.
  // Fails with kNotFound: "model_not_found" names the nearest models, and "model_not_configured"
  // the provider that lacks a key. An ambiguous bare id is kInvalid.
  [[nodiscard]] Result<ModelPtr> resolve(std::string_view name,
                                         const IsConfigured& is_configured) const;

  // `model`, to which `name` resolved, at each other configured cloud. A name that picks a cloud
  // gets none, since the place may be why it was picked.
  [[nodiscard]] std::vector<ModelPtr> at_clouds(std::string_view name, const Model& model,
                                                const IsConfigured& is_configured) const;
  // Says that there is no such model, and names the nearest.
  [[nodiscard]] Error not_known(std::string_view name, const IsConfigured& is_configured) const;

 private:
  struct Index;
  struct Current;
  [[nodiscard]] std::shared_ptr<const Index> index() const;

  std::unique_ptr<Current> current_;
};

// The ids that an alias's target stands for, the newest first. A `*` in it stands for a version.
std::vector<std::string> line_of(const std::vector<Model>& models, std::string_view target);

// The catalogue that is compiled into the program, from config/models.json.
Listing builtin_listing();

}  // namespace sandgate::router
