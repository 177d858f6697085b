// Runs the agent's lower layers inside the test process, with a fake supervisor and no language runtime. The
// process's own malloc is still glibc's.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "agent/base/process.h"
#include "protocol/messages.h"

namespace whofreed::agent {

// The heap and the depot cannot be reset, so a test must pass whatever earlier tests have left in them.
class AgentTest : public testing::Test {
 protected:
  // Restores the default settings: fill patterns, and no guard pages.
  void SetUp() override;
  // Fails the test if the agent sent a finding that take_findings did not return.
  void TearDown() override;

  // Returns the requests since the last call, except for heap growth reports.
  static std::vector<protocol::Message> take_findings();
};

// The result of runtime::get_context.
extern uint8_t fake_runtime_context;

bool is_readable(const void* address);

inline uintptr_t to_address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Call the heap as the interceptors do.
void* allocate_block(size_t bytes);
void* reallocate_block(void* block, size_t bytes);
void free_block(void* block);

}  // namespace whofreed::agent
