// Allocation along one dimension at a time. Usage: scaling ROUNDS LIVE THREADS PROCESSES
#include <sys/wait.h>
#include <unistd.h>

#include <list>
#include <string>
#include <thread>
#include <vector>

namespace {

// Each round replaces the oldest of the live objects.
void allocate_objects(long round_count, size_t live_count) {
  std::list<std::string> objects;
  for (long round = 0; round < round_count; ++round) {
    objects.push_back("an object with a name and the number " + std::to_string(round));
    if (objects.size() > live_count) objects.pop_front();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  for (int remaining = std::stoi(argv[4]); remaining > 0; --remaining) {
    if (fork() != 0) {
      wait(nullptr);
      continue;
    }
    std::vector<std::jthread> threads(std::stoi(argv[3]));
    for (std::jthread& thread : threads)
      thread = std::jthread(allocate_objects, std::stol(argv[1]), std::stoul(argv[2]));
    return 0;
  }
}
