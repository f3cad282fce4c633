// One connection of either kind of database. Only common/ sees it; stores see a Transaction.
#pragma once

#include <map>
#include <span>
#include <tuple>

#include "common/database.h"

namespace sandgate {

class DatabaseConnection : public Transaction {
 public:
  using Visitor = std::function<Status(const Row&)>;

  // Begins a write, once no other process has one.
  virtual Status begin(Durability durability) = 0;
  // Begins a read of one snapshot.
  virtual Status begin_read() = 0;
  // False once the database has ended the transaction by itself, as on a full disk.
  [[nodiscard]] virtual bool in_transaction() const = 0;
  // For SQL that is built from our own schema. Rows are streamed, so `visit`, which may be empty,
  // must not use this connection.
  virtual Status run_built(const std::string& sql, std::span<const SqlValue> values,
                           const Visitor& visit) = 0;

  Status for_rows(const SqlRows& sql, SqlValues shared, std::span<const SqlValue> rows,
                  const Visitor& visit) final;

 private:
  // By the addresses of the three literals, and the number of rows.
  std::map<std::tuple<const char*, const char*, const char*, std::size_t>, std::string> repeated_;
};

}  // namespace sandgate
