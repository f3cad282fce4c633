#include "router/catalogue.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <mutex>

#include "common/text.h"
#include "router/families.h"
#include "router/provisional.h"

namespace sandgate::router {
namespace {

constexpr std::size_t kSuggestions = 3;
constexpr std::size_t kMaxQuotedName = 100;

template <typename Value>
using ByName = std::map<std::string, Value, std::less<>>;

template <typename Value>
Value value_of(const ByName<Value>& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? Value() : found->second;
}

bool is_valid(const Rates& rates) {
  return std::min({rates.input, rates.cache_read, rates.cache_write, rates.cache_write_1h,
                   rates.output}) >= 0;
}

bool is_valid(const PriceCard& price) {
  return is_valid(price.rates) && (!price.off_peak || price.off_peak->multiplier_ppm >= 0) &&
         std::all_of(price.tiers.begin(), price.tiers.end(),
                     [](const PriceTier& tier) { return is_valid(tier.rates); });
}

std::string_view last_segment(std::string_view id) { return id.substr(id.rfind('/') + 1); }

Failure not_found(std::string message, std::string reason) {
  return Failure(Error{.code = Code::kNotFound,
                       .message = std::move(message),
                       .reason = std::move(reason),
                       .field = "model"});
}

Failure not_configured(const Model& model) {
  std::string other_way;
  for (const std::string& id : model.equivalents) {
    other_way += " or for " + id.substr(0, id.find('/'));
  }
  return not_found(fmt::format("The model {} is not available: this server has no key for {}{}.",
                               model.id, model.provider, other_way),
                   "model_not_configured");
}

Failure ambiguous(std::string_view name, const std::vector<ModelPtr>& models) {
  std::vector<std::string> ids;
  ids.reserve(models.size());
  for (const ModelPtr& model : models) {
    ids.push_back(model->id);
  }
  return Failure(Error{.code = Code::kInvalid,
                       .message = fmt::format("Several models are called {}. Name one of: {}.",
                                              name, join(ids, ", ")),
                       .reason = "model_ambiguous",
                       .field = "model"});
}

// Without "-2025-08-07", "-20250807" or "-latest" at its end.
std::string_view undated(std::string_view name) {
  for (const std::string_view form : {"-20DD-DD-DD", "-20DDDDDD", "-latest"}) {
    const auto fits = [](char wanted, char given) {
      return wanted == 'D' ? given >= '0' && given <= '9' : wanted == given;
    };
    if (name.size() > form.size() &&
        std::ranges::equal(form, name.substr(name.size() - form.size()), fits)) {
      return name.substr(0, name.size() - form.size());
    }
  }
  return name;
}

}  // namespace

// Never changed once it is built.
struct Catalogue::Index {
  explicit Index(Listing listing);

  [[nodiscard]] ModelPtr reachable(const ModelPtr& model, const IsConfigured& is_configured) const;
  [[nodiscard]] ModelPtr stand_in(const ModelPtr& model, const IsConfigured& is_configured) const;
  [[nodiscard]] Result<ModelPtr> resolve_bare(std::string_view name,
                                              const IsConfigured& is_configured) const;
  [[nodiscard]] ModelPtr provisional(std::string_view provider, std::string_view name) const;
  [[nodiscard]] Result<ModelPtr> resolve_unlisted(std::string_view name,
                                                  const IsConfigured& is_configured) const;
  [[nodiscard]] Failure unknown(std::string_view name, const IsConfigured& is_configured) const;

  ByName<ModelPtr> by_id;
  ByName<std::vector<ModelPtr>> by_bare_id;
  ByName<std::vector<ModelPtr>> by_provider;
  ByName<ModelPtr> native_of;                // By the id of an equivalent.
  ByName<std::vector<std::string>> aliases;  // Ids, the newest first.
  ByName<std::string> refused;
  bool serves_unknown;
};

struct Catalogue::Current {
  std::mutex mutex;
  std::shared_ptr<const Index> index;
  std::uint64_t generation = 0;
};

Catalogue::Index::Index(Listing listing)
    : refused(listing.refused.begin(), listing.refused.end()),
      serves_unknown(listing.serves_unknown) {
  for (const auto& [alias, target] : listing.aliases) {
    if (std::vector<std::string> line = line_of(listing.models, target); !line.empty()) {
      aliases[alias] = std::move(line);
    }
  }
  for (Model& model : listing.models) {
    const std::string id = model.id;
    if (is_valid(model.price)) {
      by_id[id] = std::make_shared<const Model>(std::move(model));
    } else {
      refused[id] = "its price is negative";
    }
  }
  for (const auto& [id, model] : by_id) {
    by_provider[model->provider].push_back(model);
    for (const std::string& equivalent : model->equivalents) {
      native_of.try_emplace(equivalent, model);
    }
  }
  // "kimi-k3" for "moonshotai/kimi-k3", unless another model has just that name.
  ByName<std::vector<ModelPtr>> short_names;
  for (const auto& [id, model] : by_id) {
    // A bare name means the maker's model, from which the clouds are reached.
    if (model->maker.empty() || !native_of.contains(id)) {
      by_bare_id[model->upstream_id].push_back(model);
      short_names[std::string(last_segment(id))].push_back(model);
    }
  }
  by_bare_id.merge(short_names);
}

ModelPtr Catalogue::Index::reachable(const ModelPtr& model,
                                     const IsConfigured& is_configured) const {
  if (!model || is_configured(model->provider)) {
    return model;
  }
  for (const std::string& id : model->equivalents) {
    if (ModelPtr other = value_of(by_id, id); other && is_configured(other->provider)) {
      return other;
    }
  }
  return nullptr;
}

// The same model by its other way: through OpenRouter, or from its maker.
ModelPtr Catalogue::Index::stand_in(const ModelPtr& model,
                                    const IsConfigured& is_configured) const {
  const ModelPtr native = value_of(native_of, model->id);
  return reachable(native ? native : model, is_configured);
}

Result<ModelPtr> Catalogue::Index::resolve_bare(std::string_view name,
                                                const IsConfigured& is_configured) const {
  const auto named = by_bare_id.find(name);
  if (named == by_bare_id.end()) {
    return resolve_unlisted(name, is_configured);
  }
  std::vector<ModelPtr> configured;
  for (const ModelPtr& model : named->second) {
    if (is_configured(model->provider)) {
      configured.push_back(model);
    }
  }
  if (configured.size() > 1) {
    return ambiguous(name, configured);
  }
  if (!configured.empty()) {
    return configured.front();
  }
  for (const ModelPtr& model : named->second) {
    if (ModelPtr other = stand_in(model, is_configured)) {
      return other;
    }
  }
  return not_configured(*named->second.front());
}

ModelPtr Catalogue::Index::provisional(std::string_view provider, std::string_view name) const {
  const std::string id = fmt::format("{}/{}", provider, name);
  if (ModelPtr listed = value_of(by_id, id)) {
    return listed;
  }
  if (const ModelPtr base = value_of(by_id, undated(id))) {
    // A cloud has a name of its own for the model, in which a date has no place.
    Model snapshot = *base;
    snapshot.upstream_id = base->upstream_id == undated(name) ? name : base->upstream_id;
    return std::make_shared<const Model>(std::move(snapshot));
  }
  const auto known = by_provider.find(provider);
  const bool may_try = serves_unknown && known != by_provider.end() && !refused.contains(id);
  return may_try ? provisional_model(name, known->second) : nullptr;
}

Result<ModelPtr> Catalogue::Index::resolve_unlisted(std::string_view name,
                                                    const IsConfigured& is_configured) const {
  const std::size_t slash = name.find('/');
  const bool is_bare = slash == std::string_view::npos;
  const std::string_view provider = is_bare ? maker_of_name(name) : name.substr(0, slash);
  const std::string_view own_name = is_bare ? name : name.substr(slash + 1);
  ModelPtr model = provisional(provider, own_name);
  if (!model) {
    return unknown(name, is_configured);
  }
  if (is_configured(provider)) {
    return model;
  }
  for (const std::string_view id : model->equivalents) {
    const std::string_view cloud = id.substr(0, id.find('/'));
    if (ModelPtr other = is_configured(cloud) ? provisional(cloud, own_name) : nullptr) {
      return other;
    }
  }
  if (is_maker(provider) && is_configured("openrouter")) {
    if (ModelPtr other = provisional("openrouter", name_at_openrouter(provider, own_name))) {
      return other;
    }
  }
  return not_configured(*model);
}

Failure Catalogue::Index::unknown(std::string_view name, const IsConfigured& is_configured) const {
  // Suggest names in the form that was tried, and usable ones where there are any.
  const bool has_provider = name.find('/') != std::string_view::npos;
  std::vector<std::string> usable;
  std::vector<std::string> all;
  for (const auto& [id, model] : by_id) {
    all.emplace_back(has_provider ? std::string_view(id) : last_segment(id));
    if (reachable(model, is_configured)) {
      usable.push_back(all.back());
    }
  }
  std::vector<std::string>& names = usable.empty() ? all : usable;
  for (const auto& [alias, line] : aliases) {
    names.push_back(alias);
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());

  const std::string_view quoted = utf8_head(name, kMaxQuotedName);
  const std::vector<std::string> nearest = nearest_names(quoted, names, kSuggestions);
  std::string message = fmt::format("There is no model named \"{}\".", quoted);
  if (!nearest.empty()) {
    message += fmt::format(" The nearest names are: {}.", join(nearest, ", "));
  }
  return not_found(message + " GET /v1/models lists them all.", "model_not_found");
}

Catalogue::Catalogue(Listing listing) : current_(std::make_unique<Current>()) {
  replace(std::move(listing));
}

Catalogue::~Catalogue() = default;

void Catalogue::replace(Listing listing) {
  auto next = std::make_shared<const Index>(std::move(listing));
  const std::lock_guard lock(current_->mutex);
  current_->index.swap(next);
  ++current_->generation;
}

std::uint64_t Catalogue::generation() const {
  const std::lock_guard lock(current_->mutex);
  return current_->generation;
}

std::shared_ptr<const Catalogue::Index> Catalogue::index() const {
  const std::lock_guard lock(current_->mutex);
  return current_->index;
}

std::vector<ModelPtr> Catalogue::models() const {
  const auto known = index();
  std::vector<ModelPtr> models;
  models.reserve(known->by_id.size());
  for (const auto& [id, model] : known->by_id) {
    models.push_back(model);
  }
  return models;
}

std::map<std::string, std::string> Catalogue::aliases() const {
  const auto known = index();
  std::map<std::string, std::string> newest;
  for (const auto& [alias, line] : known->aliases) {
    newest[alias] = line.front();
  }
  return newest;
}

ModelPtr Catalogue::find(std::string_view id) const { return value_of(index()->by_id, id); }

ModelPtr Catalogue::find_at_any_date(std::string_view id) const {
  const ModelPtr listed = find(id);
  return listed ? listed : find(undated(id));
}

ModelPtr Catalogue::reachable(std::string_view id, const IsConfigured& is_configured) const {
  const auto known = index();
  return known->reachable(value_of(known->by_id, id), is_configured);
}

Result<ModelPtr> Catalogue::resolve(std::string_view name,
                                    const IsConfigured& is_configured) const {
  const auto known = index();
  if (const auto alias = known->aliases.find(name); alias != known->aliases.end()) {
    // The newest of a line may not have reached the only provider that is configured.
    for (const std::string& id : alias->second) {
      if (ModelPtr served = known->reachable(value_of(known->by_id, id), is_configured)) {
        return served;
      }
    }
    name = alias->second.front();
  }
  if (const ModelPtr model = value_of(known->by_id, name)) {
    if (ModelPtr served = known->reachable(model, is_configured)) {
      return served;
    }
    return not_configured(*model);
  }
  // Before the bare ids, so that a refused model is not quietly served by another provider.
  for (const auto& [id, why] : known->refused) {
    const std::string_view provider = std::string_view(id).substr(0, id.find('/'));
    const bool is_bare_id = std::string_view(id).substr(id.find('/') + 1) == name;
    if (id == name || (is_bare_id && is_configured(provider))) {
      return not_found(fmt::format("The model {} is not served: {}.", id, why), "model_not_priced");
    }
  }
  return known->resolve_bare(name, is_configured);
}

std::vector<ModelPtr> Catalogue::at_clouds(std::string_view name, const Model& model,
                                           const IsConfigured& is_configured) const {
  const auto known = index();
  if (const auto alias = known->aliases.find(name); alias != known->aliases.end()) {
    name = alias->second.front();
  }
  if (!model.maker.empty() && name == model.id) {
    return {};
  }
  // A model that is already at a cloud has the others through its maker's.
  const ModelPtr original =
      model.maker.empty() ? nullptr : known->provisional(model.maker, model.upstream_id);
  std::vector<ModelPtr> others;
  for (const std::string_view id : original ? original->equivalents : model.equivalents) {
    const std::string_view provider = id.substr(0, id.find('/'));
    if (provider == "openrouter" || provider == model.provider || !is_configured(provider)) {
      continue;
    }
    if (ModelPtr other = known->provisional(provider, model.upstream_id)) {
      others.push_back(std::move(other));
    }
  }
  return others;
}

Error Catalogue::not_known(std::string_view name, const IsConfigured& is_configured) const {
  return index()->unknown(name, is_configured).error();
}

std::vector<std::string> line_of(const std::vector<Model>& models, std::string_view target) {
  const std::size_t star = target.find('*');
  if (star == std::string_view::npos) {
    return {std::string(target)};
  }
  constexpr std::size_t kLongestVersion = 5;  // "10.12". Anything longer has a date.
  const std::string_view start = target.substr(0, star);
  const std::string_view end = target.substr(star + 1);
  std::vector<std::string> line;
  for (const Model& model : models) {
    const std::string_view id = model.id;
    if (model.deprecated || id.size() < target.size() || !id.starts_with(start) ||
        !id.ends_with(end)) {
      continue;
    }
    const std::string_view version = id.substr(star, id.size() - star - end.size());
    if (version.size() <= kLongestVersion &&
        version.find_first_not_of("0123456789.-") == std::string_view::npos) {
      line.push_back(model.id);
    }
  }
  std::ranges::sort(line, std::greater(),
                    [](const std::string& id) { return ModelName(id).version; });
  return line;
}

}  // namespace sandgate::router
