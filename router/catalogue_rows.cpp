#include "router/catalogue_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/embedded.h"
#include "router/families.h"

namespace sandgate {
EmbeddedFiles config_files();
}

namespace sandgate::router {
namespace {

constexpr std::string_view kImageToolLine = "openai/gpt-image-*-flare";

// What carries over from a model to its OpenRouter equivalent.
Json equivalent_row(const Json& native) {
  Json row = native;
  for (const std::string_view field : {"openrouter", "off_peak", "per_search", "searches_by_prompt",
                                       "service_tiers", "regional"}) {
    row.erase(field);
  }
  const std::string& family = native["family"].as_string();
  if (family == "claude" || family == "gemini") {
    row.slot("quirks").push("cache_marks");
  }
  return row;
}

void set_fields(Json& row, const Json& fields) {
  for (const JsonMember& field : fields.members()) {
    row.set(field.key, field.value);
  }
}

// A row with `same_as` has the fields of the row that it names, beneath its own.
Result<Json> whole_row(const Rows& rows, const Json& row) {
  if (!row.has("same_as")) {
    return row;
  }
  const std::string& id = row["same_as"].as_string();
  const auto original = rows.models.find(id);
  if (original == rows.models.end() || original->second.has("same_as")) {
    return fail(Code::kInvalid,
                fmt::format("its same_as, \"{}\", is not a model with a row of its own", id));
  }
  Json whole = original->second;
  set_fields(whole, row);
  whole.erase("same_as");
  return whole;
}

Result<Model> model_at(const Rows& rows, const std::string& id, const Json& row, UnixMillis now) {
  TRY(const Json whole, whole_row(rows, row));
  TRY(Model model, model_from_row(id, whole, rows.off_peak));
  const std::optional<UnixMillis> end = parse_time(model.retires);
  model.retired = end && *end <= now;
  model.deprecated |= model.retired;
  return model;
}

// Lists each cloud's model among the equivalents of its maker's, before OpenRouter's.
void link_clouds(std::vector<Model>& models) {
  std::map<std::string, std::vector<std::string>> at_clouds;
  for (const Model& model : models) {
    if (!model.maker.empty()) {
      at_clouds[model.maker + "/" + model.upstream_id].push_back(model.id);
    }
  }
  for (Model& model : models) {
    if (const auto ids = at_clouds.find(model.id); ids != at_clouds.end()) {
      model.equivalents.insert(model.equivalents.begin(), ids->second.begin(), ids->second.end());
    }
  }
}

// OpenAI's image tool is billed at the rates of the image model that runs it.
void price_image_tools(std::vector<Model>& models) {
  const std::vector<std::string> line = line_of(models, kImageToolLine);
  if (line.empty()) {
    return;
  }
  const PriceCard image_price = std::ranges::find(models, line.front(), &Model::id)->price;
  for (Model& model : models) {
    if (model.capabilities.image_generation && model.vendor() == "openai") {
      model.price.price_image_tool(image_price);
    }
  }
}

}  // namespace

std::vector<UnixMillis> scheduled_times(const Json& row) {
  std::vector<UnixMillis> times;
  for (const JsonMember& change : row["scheduled"].members()) {
    if (const auto from = parse_time(change.key)) {
      times.push_back(*from);
    }
  }
  std::sort(times.begin(), times.end());
  return times;
}

Json row_at(Json row, UnixMillis now) {
  const Json schedule = row["scheduled"];
  std::multimap<UnixMillis, const JsonMember*> begun;
  for (const JsonMember& change : schedule.members()) {
    if (const auto from = parse_time(change.key); from && *from <= now) {
      begun.emplace(*from, &change);
    }
  }
  for (const auto& [from, change] : begun) {
    set_fields(row, change->value);
    row.slot("scheduled").erase(change->key);
  }
  return row;
}

void Rows::apply_schedules(UnixMillis now) {
  for (auto& [id, row] : models) {
    row = row_at(std::move(row), now);
  }
}

void Rows::overlay(const std::string& id, const Json& fields) {
  Json& row = models.try_emplace(id, Json::object()).first->second;
  for (const JsonMember& field : fields.members()) {
    if (field.key == "scheduled" && field.value.is_object()) {
      set_fields(row.slot("scheduled"), field.value);
    } else {
      row.set(field.key, field.value);
    }
  }
}

void Rows::add_openrouter_equivalents() {
  // Where several names share an equivalent, the one that is spelt like it comes first.
  std::map<std::string, Json> derived;
  for (const auto& [id, row] : models) {
    const std::string& name = row["openrouter"].as_string();
    const std::string equivalent = "openrouter/" + name;
    const bool same_spelling = id.ends_with(name.substr(name.find('/') + 1));
    if (!name.empty() && (same_spelling || !derived.contains(equivalent))) {
      derived[equivalent] = equivalent_row(whole_row(*this, row).value_or(row));
    }
  }
  for (auto& [id, row] : derived) {
    const Json own = std::move(models[id]);
    if (own.has("input")) {
      for (const std::string_view field : kPriceFields) {
        row.erase(field);
      }
      // A row with its own price is served by another host, on that host's calendar.
      for (const std::string_view field : {"deprecated", "retires", "scheduled"}) {
        row.erase(field);
      }
    }
    models[id] = std::move(row);
    overlay(id, own);
  }
}

void Rows::add_cloud_rows(const std::vector<Cloud>& configured) {
  std::map<std::string, Json> derived;
  for (const Cloud& cloud : configured) {
    for (const auto& [id, row] : models) {
      Json at_cloud = row_at_cloud(cloud, id, whole_row(*this, row).value_or(row));
      if (!at_cloud.is_null() && model_at(*this, id, row, 0)) {
        derived[cloud.name + id.substr(id.find('/'))] = std::move(at_cloud);
      }
    }
  }
  for (auto& [id, row] : derived) {
    const Json own = std::exchange(models[id], std::move(row));
    overlay(id, own);
  }
}

void Rows::inherit_from_family(const std::string& id) {
  // Taken out, so that it is not its own nearest relative.
  auto entry = models.extract(id);
  if (Json& row = entry.mapped(); !row.has("same_as")) {
    const auto* named = std::ranges::find(kModelKindNames, row["kind"].as_string());
    const ModelKind kind = named == kModelKindNames.end()
                               ? kind_of_name(id)
                               : static_cast<ModelKind>(named - kModelKindNames.begin());
    inherit(row, nearest_relative(models, id, kind));
  }
  models.insert(std::move(entry));
}

Result<Rows> parse_rows(std::string_view text) {
  TRY(Json file, Json::parse(text));
  if (file["version"].as_int() != kCatalogueVersion || !file["models"].is_object()) {
    return fail(Code::kInvalid, fmt::format("it is no catalogue of version {}", kCatalogueVersion));
  }
  Rows rows{.date = file["date"].as_string(), .off_peak = file["off_peak"]};
  for (const JsonMember& alias : file["aliases"].members()) {
    rows.aliases[alias.key] = alias.value.as_string();
  }
  for (JsonMember& model : file.slot("models").edit_members()) {
    rows.models[model.key] = std::move(model.value);
  }
  return rows;
}

Rows builtin_rows() {
  const EmbeddedFile* file = find_embedded(config_files(), "models.json");
  CHECK_INVARIANT(file != nullptr);
  Result<Rows> rows = parse_rows(file->content);
  CHECK_INVARIANT(rows.has_value());
  return std::move(*rows);
}

Listing to_listing(Rows rows, UnixMillis now) {
  rows.apply_schedules(now);
  Listing listing{.aliases = rows.aliases};
  for (const auto& [id, row] : rows.models) {
    if (Result<Model> model = model_at(rows, id, row, now)) {
      listing.models.push_back(std::move(*model));
    } else {
      listing.refused[id] = model.error().message;
    }
  }
  link_clouds(listing.models);
  price_image_tools(listing.models);
  return listing;
}

Listing builtin_listing() {
  Rows rows = builtin_rows();
  rows.add_openrouter_equivalents();
  return to_listing(std::move(rows), system_clock().now());
}

}  // namespace sandgate::router
