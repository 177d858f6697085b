#include "diagnose/waits/system_call_decoder.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include "os/descriptor.h"

namespace whofreed {
namespace {

using diagnose::DescriptorType;
using diagnose::WaitReason;
using diagnose::WaitType;

WaitReason decode_own_call(long number, uint64_t first_argument) {
  return diagnose::decode_blocking_call({.id = getpid(), .is_live = true}, {number, {first_argument}});
}

TEST(SystemCallDecoder, SelectWithoutDescriptorsIsASleep) {
  EXPECT_EQ(decode_own_call(SYS_pselect6, 0).type, WaitType::kSleep);
  EXPECT_EQ(decode_own_call(SYS_pselect6, 4).type, WaitType::kPoll);
}

TEST(SystemCallDecoder, KeepsNumberOnlyOfUnclassifiedCallOrDescriptor) {
  const Pipe pipe = make_pipe();
  EXPECT_EQ(decode_own_call(SYS_read, pipe.read_end.get()),
            (WaitReason{WaitType::kRead, DescriptorType::kPipe}));
  EXPECT_EQ(decode_own_call(SYS_write, 999'999),
            (WaitReason{WaitType::kWrite, DescriptorType::kOther, 999'999}));
  EXPECT_EQ(decode_own_call(SYS_fsync, 3),
            (WaitReason{.type = WaitType::kOtherSystemCall, .number = SYS_fsync}));
}

}  // namespace
}  // namespace whofreed
