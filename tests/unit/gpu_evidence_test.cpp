#include <gtest/gtest.h>

#include "diagnose/gpu/gpu_error.h"

namespace whofreed::diagnose {
namespace {

// void scan<float>(std::reverse_iterator<float*>, std::pair<int, int>, float const*, unsigned long)
constexpr const char* kScanKernel = "_Z4scanIfEvSt16reverse_iteratorIPT_ESt4pairIiiEPKS1_m";

GpuEvidence assess_argument(const char* kernel, uint32_t index, bool is_end_of_live_block = false,
                            protocol::PointerSource source = protocol::PointerSource::kParameter) {
  return assess_gpu_evidence({.type = gpu::ViolationType::kDanglingPointer,
                              .pointer = {.parameter_index = index, .source = source},
                              .is_end_of_live_block = is_end_of_live_block},
                             kernel);
}

TEST(GpuEvidence, ScalarParameterIsProof) {
  EXPECT_EQ(assess_argument(kScanKernel, 2), GpuEvidence::kProof);
  EXPECT_EQ(assess_argument(kScanKernel, 3), GpuEvidence::kProof);
  EXPECT_EQ(assess_argument("copy", 0), GpuEvidence::kProof);
}

TEST(GpuEvidence, WordOfStructOrUnknownParameterIsHint) {
  for (const uint32_t index : {0, 1, 4}) EXPECT_EQ(assess_argument(kScanKernel, index), GpuEvidence::kHint);
  EXPECT_EQ(assess_argument("copy", 0, false, protocol::PointerSource::kField), GpuEvidence::kHint);
  EXPECT_EQ(assess_argument("_Zinvalid", 0), GpuEvidence::kHint);
}

TEST(GpuEvidence, EndOfLiveBlockIsNeverProof) {
  EXPECT_EQ(assess_argument(kScanKernel, 0, true), GpuEvidence::kNone);
  EXPECT_EQ(assess_argument(kScanKernel, 2, true), GpuEvidence::kHint);
}

}  // namespace
}  // namespace whofreed::diagnose
