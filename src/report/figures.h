// Renders a finding's diagrams as inline SVG. Each function returns an empty string if it has no data.
#pragma once

#include <string>

#include "finding/finding.h"

namespace whofreed::report {

// Draws the object's events in order, with one lane per thread. Each marker links to `anchor_prefix` followed
// by the event's index.
std::string render_timeline(const Finding& finding, const std::string& anchor_prefix);
std::string render_refcount_plot(const Finding& finding);
std::string render_memory_growth_plot(const Finding& finding);
std::string render_wait_for_graph(const Finding& finding);

}  // namespace whofreed::report
