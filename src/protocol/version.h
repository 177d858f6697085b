// The version of everything that the agent and the supervisor share.
#pragma once

#include <cstdint>

namespace whofreed::protocol {

// Increment this when a layout, an enumerator's value or an encoding in this directory changes. Each shared
// struct has a static_assert on its size, which fails on most such changes.
//
// So that any two versions can detect a mismatch, the version, the token and the socket name keep their
// offsets in Settings and Message, and StateHeader::magic keeps its format.
inline constexpr uint8_t kProtocolVersion = 4;

}  // namespace whofreed::protocol
