// Merges reports, for example from several ranks, test shards or nightly runs.
#pragma once

#include <vector>

#include "finding/finding.h"

namespace whofreed {

// Findings with the same fingerprint are merged into the most complete one, with their counts summed.
Report merge_reports(std::vector<Report> reports);

}  // namespace whofreed
