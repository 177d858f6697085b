// Identifies the thread of an event.
#pragma once

#include <string>

namespace whofreed {

struct Thread {
  static constexpr int kUnknownNumber = 0;
  static constexpr int kMainNumber = 1;

  // Unique within a process: the order in which the thread started, or its kernel id if no agent recorded it.
  int number = kUnknownNumber;
  std::string name;                 // as set by the program or its runtime; not serialized
  std::string label = "a thread";   // for display only: `the main thread`, `thread 3 "loader"`
  bool is_number_inferred = false;  // by infer_thread_numbers(); such a number is not serialized

  // Compares identity, which is meaningful only for threads of the same process.
  bool operator==(const Thread& other) const { return number == other.number; }
};

Thread make_thread(int number, std::string name = {});

}  // namespace whofreed
