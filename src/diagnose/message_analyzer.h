// Converts one message from a blocked agent thread into a finding and a reply.
#pragma once

#include <optional>

#include "diagnose/finding_registry.h"
#include "target/process.h"

namespace whofreed::diagnose {

struct AnalysisResult {
  protocol::Reply reply;
  std::optional<size_t> finding_index;  // index into the registry's findings
  bool is_new = false;
  bool is_complete = false;  // no later occurrence can add events to the finding
};

AnalysisResult analyze_message(target::Process& process, const protocol::Message& message,
                               FindingRegistry& registry);

}  // namespace whofreed::diagnose
