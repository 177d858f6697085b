#include "diagnose/leaks/leak.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "diagnose/leaks/startup_sites.h"
#include "runtimes/cpython/paths.h"
#include "target/recorded_stacks.h"
#include "target/stack_reader.h"
#include "target/thread_table.h"

namespace whofreed::diagnose {
namespace {

// One line reaches the allocator through many stacks: the interpreter specializes its calls, and the agent
// shortens frequent stacks. The key has the frames that a fingerprint has, but needs no symbols.
std::string compute_raw_location_key(const target::RawStack& stack) {
  constexpr size_t kMaxKeyFrames = 3;
  std::string key;
  size_t frame_count = 0;
  for (const target::RawNativeFrame& frame : stack.native_frames) {
    if (frame.in_eval_loop || frame.jit_location || frame_count == kMaxKeyFrames) break;
    if (is_runtime_code(frame)) continue;
    key += std::format("{}+{:x};", frame.path, frame.offset);
    ++frame_count;
  }
  // A method has a different address after each compilation.
  const auto jit_frame = std::ranges::find_if(stack.native_frames, [](const target::RawNativeFrame& frame) {
    return frame.jit_frames && !frame.jit_frames->empty();
  });
  if (jit_frame != stack.native_frames.end()) key += jit_frame->jit_frames.value().front().function;
  for (const target::RawManagedFrame& frame : stack.managed_frames) {
    const bool is_user_code = !cpython::is_library_file(frame.file);
    if (is_user_code || &frame == &stack.managed_frames.front())
      key += std::format("{}:{};", frame.file, frame.line);
    if (is_user_code) break;
  }
  return key;
}

uint64_t count_losses(const target::SiteLoss* loss) {
  return std::max(loss->counts.root_count, loss->counts.excess_reference_count);
}

// Frequent stacks are shortened, so the most frequent one may lack frames that a rarer one has.
Leak make_leak(target::Process& process, const std::string& location_key, const target::LossCounts& counts,
               std::vector<const target::SiteLoss*> losses) {
  constexpr size_t kMaxComparedStacks = 4;
  std::ranges::sort(losses, std::greater(), count_losses);
  const target::HeapReader& heap = process.get_heap();
  const target::SiteLoss& most_frequent = *losses.front();
  Leak leak{.location_key = location_key,
            .counts = counts,
            .thread = target::ThreadTable(process).identify_thread(
                most_frequent.allocation_site.get_thread_number())};
  for (size_t i = 0; i < std::min(losses.size(), kMaxComparedStacks); ++i) {
    target::RawStack stack = target::load_recorded_stack(process, losses[i]->allocation_site);
    if (i == 0 || stack.native_frames.size() > leak.stack.native_frames.size()) leak.stack = std::move(stack);
  }
  std::vector<target::LeakedObject> objects;
  for (const target::SiteLoss* loss : losses) objects.append_range(loss->objects);
  leak.reference = find_leaked_reference(process, objects);
  const std::optional<target::Block> block =
      most_frequent.objects.empty() ? std::nullopt : heap.find_block(objects.front().block_address);
  if (block) leak.object = target::find_python_object(heap, *block);
  if (block && leak.object)
    leak.watched_site = target::make_watched_site(heap, most_frequent.allocation_site,
                                                  leak.object->address - block->range.start);
  return leak;
}

}  // namespace

std::vector<LeakDescription> symbolize_leaks(std::span<const Leak> leaks,
                                             const target::ProcessIdentity& process,
                                             target::Symbolizer& symbolizer) {
  std::vector<LeakDescription> descriptions;
  for (const Leak& leak : leaks) {
    Event event = symbolizer.make_event(Role::kAllocated, leak.thread, leak.stack, process.working_directory);
    if (!is_initializer_event(event)) descriptions.push_back({leak, std::move(event)});
  }
  return descriptions;
}

bool is_repeated_loss(const target::LossCounts& counts, const target::LossCounts& previous_counts) {
  constexpr uint64_t kMinRootCount = 10;
  constexpr uint64_t kMinLargeRootCount = 3;
  constexpr uint64_t kMinLargeRootBytes = protocol::kMiB;
  // Optimized code can own a few references to an object through one pointer.
  constexpr uint64_t kMinExcessReferenceCount = 20;
  return counts.root_count >= previous_counts.root_count + kMinRootCount ||
         (counts.root_count >= previous_counts.root_count + kMinLargeRootCount &&
          counts.root_bytes >= previous_counts.root_bytes + (kMinLargeRootCount * kMinLargeRootBytes)) ||
         counts.excess_reference_count >= previous_counts.excess_reference_count + kMinExcessReferenceCount;
}

const LeakGrouper::SiteClass& LeakGrouper::classify_site(target::Process& process,
                                                         protocol::CallSiteInfo allocation_site) {
  const auto [entry, is_new] = classes_by_stack_.try_emplace(allocation_site.get_stack_key());
  if (is_new) {
    const target::RawStack stack = target::load_recorded_stack(process, allocation_site);
    entry->second = {compute_raw_location_key(stack), is_startup_stack(stack) || is_runtime_stack(stack),
                     stack.truncated};
  }
  return entry->second;
}

std::vector<Leak> LeakGrouper::find_repeated_leaks(target::Process& process,
                                                   std::span<const target::SiteLoss> losses,
                                                   size_t running_thread_count) {
  std::set<std::string> startup_keys;
  std::map<std::string, std::vector<const target::SiteLoss*>> losses_by_location;
  for (const target::SiteLoss& loss : losses) {
    const protocol::CallSiteInfo site = loss.allocation_site;
    if (std::max(site.get_native_stack_id(), site.get_managed_location_id()) < fork_depot_id_) continue;
    const SiteClass& site_class = classify_site(process, site);
    if (site_class.is_ignored) {
      startup_keys.insert(site_class.location_key);
    } else {
      losses_by_location[site_class.location_key].push_back(&loss);
    }
  }
  std::vector<Leak> leaks;
  for (auto& [location_key, location_losses] : losses_by_location) {
    // A shortened stack may have lost the frames that identify start-up.
    if (startup_keys.contains(location_key))
      std::erase_if(location_losses, [&](const target::SiteLoss* loss) {
        return classify_site(process, loss->allocation_site).is_truncated;
      });
    target::LossCounts counts;
    for (const target::SiteLoss* loss : location_losses) counts += loss->counts;
    if (is_repeated_loss(counts, {.root_count = running_thread_count}))
      leaks.push_back(make_leak(process, location_key, counts, std::move(location_losses)));
  }
  std::ranges::stable_sort(leaks, std::greater(), [](const Leak& leak) {
    return leak.counts.root_bytes + leak.counts.indirect_bytes;
  });
  return leaks;
}

}  // namespace whofreed::diagnose
