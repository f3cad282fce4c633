#include "credits/provisional_charges.h"

#include <algorithm>
#include <utility>

#include "common/json.h"
#include "credits/journal.h"
#include "credits/records.h"

namespace sandgate::credits {
namespace {

constexpr std::int64_t kChargesPerWrite = 100;

// These names are stored. The journal has the other counts.
constexpr std::pair<std::string_view, std::int64_t TokenUsage::*> kFurtherCounts[] = {
    {"input_audio", &TokenUsage::input_audio},
    {"input_image", &TokenUsage::input_image},
    {"output_audio", &TokenUsage::output_audio},
    {"output_image", &TokenUsage::output_image},
    {"web_searches", &TokenUsage::web_searches},
    {"web_fetches", &TokenUsage::web_fetches},
    {"images", &TokenUsage::images},
    {"audio_duration", &TokenUsage::audio_duration},
    {"characters", &TokenUsage::characters},
    {"image_tool_text_input", &TokenUsage::image_tool_text_input},
    {"image_tool_image_input", &TokenUsage::image_tool_image_input},
    {"image_tool_output", &TokenUsage::image_tool_output}};
constexpr std::pair<std::string_view, NanoCredits UnitPrices::*> kUnitPrices[] = {
    {"web_search", &UnitPrices::web_search},
    {"web_fetch", &UnitPrices::web_fetch},
    {"image", &UnitPrices::image},
    {"audio_minute", &UnitPrices::audio_minute},
    {"million_characters", &UnitPrices::million_characters},
    {"image_tool_text_input", &UnitPrices::image_tool_text_input},
    {"image_tool_image_input", &UnitPrices::image_tool_image_input},
    {"image_tool_output", &UnitPrices::image_tool_output}};

NanoCredits real_cost(const Entry& charge, const Json& terms, PriceCard price) {
  TokenUsage usage = charge.usage;
  for (const auto& [name, count] : kFurtherCounts) {
    usage.*count = terms["counts"][name].as_int();
  }
  usage.service_tier =
      parse_service_tier(terms["service_tier"].as_string()).value_or(ServiceTier::kStandard);
  usage.is_regional = terms["is_regional"].as_bool();
  // A use that the new card has no price for stays as it was charged. So does the image tool, whose
  // price is another model's.
  for (const auto& [name, unit] : kUnitPrices) {
    if (price.units.*unit == 0 || name.starts_with("image_tool")) {
      price.units.*unit = terms["units"][name].as_int();
    }
  }
  if (!price.offers(usage.service_tier)) {
    return charge.amount;
  }
  return Tariff(terms["markup_ppm"].as_int()).amount_of(price, usage, terms["called_at"].as_int());
}

Status refund_excess(Transaction& transaction, const Row& noted, const PriceCard& price,
                     UnixMillis now) {
  TRY(const std::optional<Entry> charge, find_entry(transaction, noted.text(0)));
  TRY(const Json terms, Json::parse(noted.text(1)));
  if (!charge) {
    return {};
  }
  TRY(const Account account, find_account(transaction, charge->account_id, true));
  // What an admin has already given back counts towards it.
  TRY(const NanoCredits paid, refundable(transaction, *charge));
  const NanoCredits excess = paid - real_cost(*charge, terms, price);
  if (excess > 0 && account.status != account_status::kDeleted) {
    Entry refund = refund_of(*charge, excess, now);
    refund.reason = "The model's price has become known";
    TRY_OK(try_post(transaction, refund));
  }
  return {};
}

}  // namespace

Status note_provisional_charge(Transaction& transaction, const std::string& entry_id,
                               const Charge& charge) {
  const ProvisionalTerms& applied = charge.cost.provisional.value();
  const TokenUsage& usage = charge.usage;
  Json terms = Json::object(
      {{"called_at", applied.called_at},
       {"markup_ppm", applied.markup_ppm},
       {"service_tier", kServiceTierNames.at(static_cast<std::size_t>(usage.service_tier))},
       {"is_regional", usage.is_regional}});
  for (const auto& [name, count] : kFurtherCounts) {
    if (usage.*count != 0) {
      terms.slot("counts").set(name, usage.*count);
    }
  }
  for (const auto& [name, unit] : kUnitPrices) {
    if (applied.units.*unit != 0) {
      terms.slot("units").set(name, applied.units.*unit);
    }
  }
  TRY_OK(transaction.execute(
      "INSERT INTO provisional_charges (entry_id, model, terms) VALUES (?1, ?2, ?3)",
      {entry_id, charge.model, terms.dump()}));
  return {};
}

Result<std::vector<UnpricedModel>> list_unpriced_models(Database& database) {
  TRY(const std::vector<Row> rows, database.read([](Transaction& transaction) {
    return transaction.query(
        "SELECT model, COUNT(*) FROM provisional_charges GROUP BY model ORDER BY model");
  }));
  std::vector<UnpricedModel> models;
  models.reserve(rows.size());
  for (const Row& row : rows) {
    models.push_back({row.text(0), row.integer(1)});
  }
  return models;
}

Status settle_provisional_charges(Database& database, const std::string& model,
                                  const PriceCard& price, const Clock& clock) {
  const auto settle_some = [&](Transaction& transaction) -> Result<std::int64_t> {
    TRY(const std::vector<Row> rows,
        transaction.query(
            "DELETE FROM provisional_charges WHERE entry_id IN (SELECT entry_id FROM "
            "provisional_charges WHERE model = ?1 LIMIT ?2) RETURNING entry_id, terms",
            {model, kChargesPerWrite}));
    for (const Row& row : rows) {
      TRY_OK(refund_excess(transaction, row, price, clock.now()));
    }
    return std::ssize(rows);
  };
  for (std::int64_t settled = kChargesPerWrite; settled == kChargesPerWrite;) {
    TRY(settled, database.write(settle_some));
  }
  return {};
}

}  // namespace sandgate::credits
