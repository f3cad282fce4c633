// Randomness, hashes and authenticated encryption, over libsodium. Bytes are held in strings.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"

namespace sandgate {

// A 256-bit key that is wiped when it is dropped.
class SecretKey {
 public:
  static constexpr std::size_t kSize = 32;

  static SecretKey random();
  static std::optional<SecretKey> from_bytes(std::string_view bytes);
  SecretKey(const SecretKey&) = default;
  SecretKey& operator=(const SecretKey&) = default;
  ~SecretKey();

  // An independent key for one purpose.
  [[nodiscard]] SecretKey derive(std::string_view purpose) const;
  [[nodiscard]] const unsigned char* data() const { return bytes_.data(); }
  [[nodiscard]] std::string_view bytes() const;

 private:
  SecretKey() = default;
  std::array<unsigned char, kSize> bytes_{};
};

// XChaCha20-Poly1305 with a random nonce in front. `context` is authenticated but not stored, so
// a sealed value cannot be moved to another row or user.
std::string seal(const SecretKey& key, std::string_view context, std::string_view plaintext);
Result<std::string> unseal(const SecretKey& key, std::string_view context, std::string_view sealed);

std::string random_bytes(std::size_t count);
// Letters and digits, 5.95 bits each.
std::string random_token(std::size_t length);
// "prefix_" and 24 characters. Ids sort by the time of their making, which keeps indexes compact.
std::string new_id(std::string_view prefix);

std::string blake2b(std::string_view data);  // 32 bytes.
std::string keyed_hash(const SecretKey& key, std::string_view data);
std::string sha256(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);
bool equals_constant_time(std::string_view a, std::string_view b);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);
std::string to_base64(std::string_view bytes);
std::string to_base64_url(std::string_view bytes);  // Without padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace sandgate
