// The agent's configuration. The supervisor passes it in one environment variable: Settings in hexadecimal,
// followed by the contract tokens.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/version.h"
#include "protocol/watched_site.h"

namespace whofreed::protocol {

inline constexpr std::string_view kSettingsVariable = "WHOFREED_AGENT";
inline constexpr std::string_view kPreloadVariable = "LD_PRELOAD";

enum class GuardMethod : uint8_t { kAuto, kMprotect, kOff };

// The edge of a live guarded block that its guard page adjoins. kEnd lowers the alignment of the watched
// site's blocks to that of their size, so that no padding remains.
enum class GuardEdge : uint8_t { kAlignedEnd, kEnd, kStart };

struct Settings {
  // In the abstract namespace, so that no socket file remains.
  std::array<char, 8> socket_name{};
  uint64_t token = 0;  // authenticates a peer that can read the command's environment
  uint32_t supervisor_uid = 0;
  uint32_t max_guard_pages = 0;  // limit for live guarded blocks when `exact` is set
  uint32_t max_guard_mappings = 0;
  uint8_t exact = 0;
  uint8_t fill = 0;
  GuardMethod guard_method = GuardMethod::kOff;
  uint8_t collections = 0;
  uint8_t delays = 0;
  uint8_t protocol_version = kProtocolVersion;
  uint16_t shield_megabytes = 0;  // freed memory to keep unmodified, or 0
  uint32_t seed = 0;
  WatchedSite watched_site;
  uint8_t leaks = 0;
  GuardEdge guard_edge = GuardEdge::kAlignedEnd;
  uint8_t poisons_at_once = 0;  // tags and fills do not wait until glibc would have reused the memory
  std::array<uint8_t, 5> padding{};
};
static_assert(sizeof(Settings) == 56, "implicit padding would copy uninitialized bytes to the environment");

static_assert(offsetof(Settings, socket_name) == 0 && offsetof(Settings, token) == 8 &&
                  offsetof(Settings, supervisor_uid) == 16 && offsetof(Settings, protocol_version) == 33,
              "see kProtocolVersion");

using SettingsText = std::array<char, 2 * sizeof(Settings)>;
inline constexpr std::string_view kHexDigits = "0123456789abcdef";

constexpr SettingsText encode_settings(const Settings& settings) {
  SettingsText text{};
  auto* out = text.begin();
  for (const uint8_t byte : std::bit_cast<std::array<uint8_t, sizeof settings>>(settings)) {
    *out++ = kHexDigits[byte >> 4];
    *out++ = kHexDigits[byte & 0xf];
  }
  return text;
}

// Returns nullopt if `text` is malformed. If it has another protocol version, only that version and the
// fields for connecting to the supervisor are decoded.
constexpr std::optional<Settings> decode_settings(std::string_view text) {
  std::array<uint8_t, sizeof(Settings)> bytes{};
  if (text.size() / 2 <= offsetof(Settings, protocol_version)) return std::nullopt;
  for (size_t i = 0; i < std::min(text.size(), 2 * bytes.size()); ++i) {
    const size_t digit = kHexDigits.find(text[i]);
    if (digit == std::string_view::npos) return std::nullopt;
    bytes[i / 2] = (bytes[i / 2] << 4) | digit;
  }
  const auto settings = std::bit_cast<Settings>(bytes);
  if (settings.protocol_version != kProtocolVersion) {
    return Settings{.socket_name = settings.socket_name,
                    .token = settings.token,
                    .supervisor_uid = settings.supervisor_uid,
                    .protocol_version = settings.protocol_version};
  }
  return text.size() == 2 * bytes.size() ? std::optional(settings) : std::nullopt;
}

struct SocketAddress {
  sa_family_t family = AF_UNIX;
  std::array<char, 10> prefix{'\0', 'w', 'h', 'o', 'f', 'r', 'e', 'e', 'd', '-'};
  std::array<char, 8> name{};
};
static_assert(sizeof(SocketAddress) == 20);

}  // namespace whofreed::protocol
