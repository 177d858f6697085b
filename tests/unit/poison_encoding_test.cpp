#include "protocol/poison_encoding.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "protocol/address_map.h"
#include "protocol/settings.h"

namespace whofreed::protocol {
namespace {

uintptr_t generate_block_address(std::mt19937_64& generator) {
  return AddressMap::kMinBase + (generator() % (100 * kWindowBytes) / kBlockAlignment * kBlockAlignment);
}

TEST(PointerTag, IsNoncanonicalAndStripsToOriginalPointer) {
  std::mt19937_64 generator(1);
  for (int i = 0; i < 100'000; ++i) {
    const uintptr_t block = generate_block_address(generator);
    const uint64_t pointer = generate_block_address(generator);
    const uint64_t word = pointer | PointerTag::from_block_address(block).get_bits();
    ASSERT_TRUE(arch::is_noncanonical(word) && PointerTag::from_word(word).is_valid());
    ASSERT_FALSE(PointerTag::from_word(pointer).is_valid() || FillPattern(word).is_valid());
    ASSERT_EQ(PointerTag::strip_tag(word), pointer);
    ASSERT_EQ(PointerTag::from_word(word).get_residue(), block / kBlockAlignment % PointerTag::kModulus);
  }
}

TEST(FillPattern, EncodesBlockAndOffsetAndIsNearZeroAsFloatingPoint) {
  std::mt19937_64 generator(2);
  for (int i = 0; i < 100'000; ++i) {
    const uintptr_t block = generate_block_address(generator);
    const CallSiteInfo call_site(generator() % (1 << kDepotIdBits), 0, 1);
    const uint64_t word_index = generator() % (kPoisonedBytes / 8);
    const uint64_t word =
        FillPattern::compute_first_word(block, call_site) + (word_index * FillPattern::kWordIncrement);
    const FillPattern displaced_pattern(word + (generator() % 2000) - 200);
    ASSERT_TRUE(arch::is_noncanonical(word) && displaced_pattern.is_valid() &&
                displaced_pattern.matches(call_site) && !PointerTag::from_word(word).is_valid());
    ASSERT_EQ(displaced_pattern.get_offset(), word_index * 8);
    ASSERT_EQ(displaced_pattern.get_residue(), block / kBlockAlignment % FillPattern::kModulus);
    ASSERT_LT(std::bit_cast<double>(word), 1e-100);
    for (const float float_value : std::bit_cast<std::array<float, 2>>(word))
      ASSERT_TRUE(std::isnormal(float_value) && float_value < 1e-18F);
  }
}

TEST(Settings, RoundTripThroughEncodingAndRejectMalformedText) {
  const Settings settings{.token = 0x1234'5678'9abc'def0, .max_guard_pages = 77, .exact = 1};
  const SettingsText encoded = encode_settings(settings);
  EXPECT_EQ(encode_settings(decode_settings({encoded.data(), encoded.size()}).value_or(Settings{})), encoded);
  EXPECT_FALSE(decode_settings({encoded.data(), encoded.size() - 1}));
  EXPECT_FALSE(decode_settings(std::string(encoded.size(), 'z')));
}

TEST(Settings, DecodesOnlyConnectionFieldsOfAnotherProtocolVersion) {
  const SettingsText encoded =
      encode_settings({.token = 7, .exact = 1, .protocol_version = kProtocolVersion + 1});
  const Settings expected{.token = 7, .protocol_version = kProtocolVersion + 1};
  const std::string longer_text = std::string(encoded.begin(), encoded.end()) + "00ff";
  EXPECT_EQ(encode_settings(decode_settings(longer_text).value_or(Settings{})), encode_settings(expected));
}

}  // namespace
}  // namespace whofreed::protocol
