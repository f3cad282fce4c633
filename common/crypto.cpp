#include "common/crypto.h"

#include <sodium.h>

#include <algorithm>

#include "common/clock.h"
#include "common/id_time.h"

namespace sandgate {
namespace {

constexpr std::size_t kNonceSize = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t kTagSize = crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr std::string_view kAlphabet =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
// The two parts of an id.
constexpr std::size_t kTimeDigits = 8;
constexpr std::size_t kRandomDigits = 16;

// Any file that uses libsodium also uses this one, so it is ready before main().
const bool kSodiumIsReady = sodium_init() >= 0;

// libsodium takes no null pointer, which an empty view can hold.
const unsigned char* input(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.empty() ? "" : bytes.data());
}

unsigned char* output(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string encode_base64(std::string_view bytes, int variant) {
  std::string text(sodium_base64_encoded_len(bytes.size(), variant), '\0');
  sodium_bin2base64(text.data(), text.size(), input(bytes), bytes.size(), variant);
  text.pop_back();
  return text;
}

}  // namespace

SecretKey SecretKey::random() {
  SecretKey key;
  randombytes_buf(key.bytes_.data(), kSize);
  return key;
}

std::optional<SecretKey> SecretKey::from_bytes(std::string_view bytes) {
  if (bytes.size() != kSize) {
    return std::nullopt;
  }
  SecretKey key;
  std::copy_n(input(bytes), kSize, key.bytes_.begin());
  return key;
}

SecretKey::~SecretKey() { sodium_memzero(bytes_.data(), kSize); }

SecretKey SecretKey::derive(std::string_view purpose) const {
  // The personalisation keeps derived keys apart from what keyed_hash() returns.
  constexpr std::string_view kPersonal = "sandgate-derive1";
  SecretKey key;
  crypto_generichash_blake2b_salt_personal(key.bytes_.data(), kSize, input(purpose), purpose.size(),
                                           data(), kSize, nullptr, input(kPersonal));
  return key;
}

std::string_view SecretKey::bytes() const { return {reinterpret_cast<const char*>(data()), kSize}; }

std::string seal(const SecretKey& key, std::string_view context, std::string_view plaintext) {
  std::string sealed = random_bytes(kNonceSize);
  sealed.resize(kNonceSize + plaintext.size() + kTagSize);
  crypto_aead_xchacha20poly1305_ietf_encrypt(output(sealed) + kNonceSize, nullptr, input(plaintext),
                                             plaintext.size(), input(context), context.size(),
                                             nullptr, input(sealed), key.data());
  return sealed;
}

Result<std::string> unseal(const SecretKey& key, std::string_view context,
                           std::string_view sealed) {
  if (sealed.size() >= kNonceSize + kTagSize) {
    const std::string_view ciphertext = sealed.substr(kNonceSize);
    std::string plaintext(ciphertext.size() - kTagSize, '\0');
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            output(plaintext), nullptr, nullptr, input(ciphertext), ciphertext.size(),
            input(context), context.size(), input(sealed), key.data()) == 0) {
      return plaintext;
    }
  }
  return fail(Code::kCorrupt,
              "Stored data cannot be decrypted: it was changed, or belongs to another key",
              "corrupt_data");
}

std::string random_bytes(std::size_t count) {
  CHECK_INVARIANT(kSodiumIsReady);
  std::string bytes(count, '\0');
  randombytes_buf(bytes.data(), count);
  return bytes;
}

std::string random_token(std::size_t length) {
  // Bytes past the last whole multiple of the alphabet would favour its first letters.
  constexpr unsigned kUnbiasedBelow = 256 - 256 % kAlphabet.size();
  constexpr std::size_t kSpareBytes = 8;
  std::string token;
  while (token.size() < length) {
    for (const char byte : random_bytes(length + kSpareBytes)) {
      const auto value = static_cast<unsigned char>(byte);
      if (value < kUnbiasedBelow && token.size() < length) {
        token += kAlphabet[value % kAlphabet.size()];
      }
    }
  }
  return token;
}

std::string first_id_at(std::string_view prefix, UnixMillis moment) {
  std::string time(kTimeDigits, '0');
  auto now = static_cast<std::uint64_t>(moment);
  for (auto digit = time.rbegin(); digit != time.rend(); ++digit) {
    *digit = kAlphabet[now % kAlphabet.size()];
    now /= kAlphabet.size();
  }
  return std::string(prefix) + "_" + time;
}

std::string new_id(std::string_view prefix) {
  return first_id_at(prefix, system_clock().now()) + random_token(kRandomDigits);
}

std::optional<UnixMillis> time_of_id(std::string_view id) {
  const std::string_view digits = id.substr(id.rfind('_') + 1);
  if (digits.size() != kTimeDigits + kRandomDigits ||
      digits.find_first_not_of(kAlphabet) != std::string_view::npos) {
    return std::nullopt;
  }
  std::size_t time = 0;
  for (const char digit : digits.substr(0, kTimeDigits)) {
    time = time * kAlphabet.size() + kAlphabet.find(digit);
  }
  return static_cast<UnixMillis>(time);
}

std::string blake2b(std::string_view data) {
  std::string hash(crypto_generichash_BYTES, '\0');
  crypto_generichash(output(hash), hash.size(), input(data), data.size(), nullptr, 0);
  return hash;
}

std::string keyed_hash(const SecretKey& key, std::string_view data) {
  std::string hash(crypto_generichash_BYTES, '\0');
  crypto_generichash(output(hash), hash.size(), input(data), data.size(), key.data(),
                     SecretKey::kSize);
  return hash;
}

std::string sha256(std::string_view data) {
  std::string digest(crypto_hash_sha256_BYTES, '\0');
  crypto_hash_sha256(output(digest), input(data), data.size());
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, input(key), key.size());
  crypto_auth_hmacsha256_update(&state, input(data), data.size());
  std::string mac(crypto_auth_hmacsha256_BYTES, '\0');
  crypto_auth_hmacsha256_final(&state, output(mac));
  return mac;
}

bool equals_constant_time(std::string_view a, std::string_view b) {
  return a.size() == b.size() && sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string to_hex(std::string_view bytes) {
  std::string text(bytes.size() * 2 + 1, '\0');
  sodium_bin2hex(text.data(), text.size(), input(bytes), bytes.size());
  text.pop_back();
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  if (!text.empty() && sodium_hex2bin(output(bytes), bytes.size(), text.data(), text.size(),
                                      nullptr, nullptr, nullptr) != 0) {
    return std::nullopt;
  }
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  return encode_base64(bytes, sodium_base64_VARIANT_ORIGINAL);
}

std::string to_base64_url(std::string_view bytes) {
  return encode_base64(bytes, sodium_base64_VARIANT_URLSAFE_NO_PADDING);
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3, '\0');
  std::size_t length = 0;
  if (!text.empty() &&
      sodium_base642bin(output(bytes), bytes.size(), text.data(), text.size(), "\r\n", &length,
                        nullptr, sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(length);
  return bytes;
}

}  // namespace sandgate
