#include "finding/json_migration.h"

#include <format>
#include <map>

namespace whofreed {

void infer_thread_numbers(std::span<Event> events) {
  std::map<std::string, int> numbers_by_label;
  // A thread that no agent recorded is numbered by its kernel id.
  for (const Event& event : events) {
    const std::string prefix = std::format("thread {} ", event.thread_id);
    if (event.thread_id > 0 && (event.thread.label + ' ').starts_with(prefix))
      numbers_by_label.try_emplace(event.thread.label, event.thread_id);
  }
  const auto infer_number = [&](Thread& thread) {
    // A negative number cannot collide with a kernel id or a saved number.
    const int unused_number = -1 - static_cast<int>(numbers_by_label.size());
    if (thread.is_number_inferred)
      thread.number = numbers_by_label.try_emplace(thread.label, unused_number).first->second;
  };
  for (Event& event : events) {
    infer_number(event.thread);
    if (event.waits_for) infer_number(*event.waits_for);
  }
}

}  // namespace whofreed
