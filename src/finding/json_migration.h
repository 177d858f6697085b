// Recovers typed fields that a saved report may omit. No other code interprets the text of a report.
#pragma once

#include <span>

#include "finding/finding.h"

namespace whofreed {

// A report need not have `thread_number` and `waits_for_number`, and then identifies threads only by their
// labels. Assigns a number to each thread in `events` that has `is_number_inferred` set, so that two of them
// are equal exactly if their labels are.
void infer_thread_numbers(std::span<Event> events);

}  // namespace whofreed
