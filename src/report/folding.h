// Selects the frames of a stack to display.
#pragma once

#include <string>
#include <vector>

#include "finding/finding.h"

namespace whofreed::report {

// A visible frame or, if `frame` is null, a placeholder for omitted frames.
struct StackRow {
  const Frame* frame = nullptr;
  std::string omission_text;
};

std::vector<StackRow> make_folded_rows(const Event& event);
// Returns a row for every frame except the interpreter's call dispatch frames.
std::vector<StackRow> make_expanded_rows(const Event& event);

}  // namespace whofreed::report
