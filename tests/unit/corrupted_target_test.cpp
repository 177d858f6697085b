// Tests the readers of target memory on seeded random contents.
#include <gtest/gtest.h>

#include <csignal>
#include <cstring>
#include <random>

#include "diagnose/classify/classify_message.h"
#include "diagnose/classify/classify_signal.h"
#include "runtimes/cpython/layout.h"
#include "runtimes/cpython/supervisor/python_frames.h"
#include "target/recorded_stacks.h"

namespace whofreed {
namespace {

// Every address is readable and contains adversarial values: zero, small and random integers,
// self-references, all ones and heap pointers.
class CorruptedMemory final : public target::Memory {
 public:
  explicit CorruptedMemory(uint64_t seed) : seed_(seed) {}

  size_t copy_bytes(uint64_t address, std::span<std::byte> destination) const override {
    for (size_t i = 0; i < destination.size(); i += 8) {
      const uint64_t hash =
          std::rotl((address + i + seed_) * 0x9e37'79b9'7f4a'7c15, 31) * 0xd6e8'feb8'6659'fd93;
      const std::array<uint64_t, 6> candidate_values{
          0, hash % 300, hash, address, ~uint64_t{0}, kAddressMap.get_slots_address() + (hash % 99'999)};
      std::memcpy(&destination[i], &candidate_values.at((hash >> 40) % candidate_values.size()),
                  std::min<size_t>(8, destination.size() - i));
    }
    return destination.size();
  }

  static constexpr protocol::AddressMap kAddressMap{protocol::AddressMap::kMinBase};

 private:
  uint64_t seed_;
};

TEST(CorruptedTarget, ReadersTerminateAndRespectFrameLimits) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    std::mt19937_64 generator(seed);
    const CorruptedMemory memory(generator());
    const target::HeapReader heap(memory, CorruptedMemory::kAddressMap);
    protocol::Message message{.type = protocol::MessageType::kInvalidFree,
                              .signal = {.number = SIGSEGV, .code = SEGV_MAPERR}};
    const std::array addresses{CorruptedMemory::kAddressMap.get_slots_address() + (generator() % 99'999),
                               CorruptedMemory::kAddressMap.get_pages_address(generator() % 100),
                               generator()};
    message.address = message.signal.address = addresses.at(seed % addresses.size());
    for (uint64_t& value : message.signal.registers.values) value = generator();
    diagnose::classify_fault(heap, message.signal);
    ASSERT_TRUE(diagnose::classify_message(heap, message, message.signal));
    const diagnose::ErrorInfo fatal_error = diagnose::classify_fatal_signal(heap, message.signal);
    ASSERT_TRUE(fatal_error.is<diagnose::CrashError>() || fatal_error.is_use_after_unmap());
    const target::RawStack stack = target::read_recorded_stack(heap, {static_cast<uint32_t>(seed + 1), 9, 1});
    ASSERT_LE(stack.native_frames.size(), protocol::kMaxRecordedFrames);
    ASSERT_LE(target::read_python_stack(memory, cpython::kLayouts.at(seed % cpython::kLayouts.size()),
                                        generator(), 50)
                  .size(),
              50);
  }
}

}  // namespace
}  // namespace whofreed
