#include "finding/thread.h"

#include <format>

namespace whofreed {

Thread make_thread(int number, std::string name) {
  if (number == Thread::kUnknownNumber) return {};
  if (number == Thread::kMainNumber) return {.number = number, .label = "the main thread"};
  std::string label =
      name.empty() ? std::format("thread {}", number) : std::format("thread {} \"{}\"", number, name);
  return {.number = number, .name = std::move(name), .label = std::move(label)};
}

}  // namespace whofreed
