// Groups the losses of a scan by source location, and selects those that are repeated.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnose/leaks/leaked_reference.h"
#include "runtimes/cpython/supervisor/python_objects.h"
#include "target/leaks/leak_scan.h"
#include "target/raw_stack.h"

namespace whofreed::diagnose {

// Self-contained, so that it can be reported after the process has been killed.
struct Leak {
  std::string location_key;
  target::LossCounts counts;
  Thread thread;
  target::RawStack stack;                      // of the allocation
  std::optional<target::PythonObject> object;  // one of the leaked objects
  std::optional<protocol::WatchedSite> watched_site;
  std::optional<LeakedReference> reference;
};

// A Leak whose stack has been symbolized.
struct LeakDescription {
  Leak leak;
  Event allocation_event;
};

// What the scans of one process have in common.
class LeakGrouper {
 public:
  // A forked child has lost the memory of its parent's other threads, and the parent reports its own leaks.
  // So the allocation sites with depot ids below `fork_depot_id` are ignored.
  void ignore_inherited_sites(protocol::DepotId fork_depot_id) { fork_depot_id_ = fork_depot_id; }

  // Returns the locations that have lost memory after start-up, largest first. Each of `running_thread_count`
  // threads may have a pointer where the scan cannot see it, such as in a vector register.
  std::vector<Leak> find_repeated_leaks(target::Process& process, std::span<const target::SiteLoss> losses,
                                        size_t running_thread_count);

 private:
  struct SiteClass {
    std::string location_key;
    bool is_ignored = false;
    bool is_truncated = false;
  };

  const SiteClass& classify_site(target::Process& process, protocol::CallSiteInfo allocation_site);

  protocol::DepotId fork_depot_id_ = 0;
  std::unordered_map<uint64_t, SiteClass> classes_by_stack_;
};

// Omits the leaks whose symbols show that they happened at start-up. Does not read the process's memory.
std::vector<LeakDescription> symbolize_leaks(std::span<const Leak> leaks,
                                             const target::ProcessIdentity& process,
                                             target::Symbolizer& symbolizer);

// Returns whether `counts` exceeds `previous_counts` by enough to be a repeated loss.
bool is_repeated_loss(const target::LossCounts& counts, const target::LossCounts& previous_counts);

}  // namespace whofreed::diagnose
