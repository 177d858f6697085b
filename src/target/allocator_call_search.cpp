#include "target/allocator_call_search.h"

#include <algorithm>
#include <expected>
#include <ranges>
#include <set>

#include "debug/log.h"
#include "target/allocator_symbols.h"

namespace whofreed::target {
namespace {

using protocol::AllocatorCall;
using protocol::AllocatorOperation;

// Maps the address of each word of static data that points to an allocator's function to that function.
using FunctionPointers = std::map<uint64_t, uint64_t>;
// The error is the address that prevents the redirection, for the debug log.
using CallsOrObstacle = std::expected<std::vector<AllocatorCall>, uint64_t>;

// Returns nullopt if the static data is too large to search.
std::optional<FunctionPointers> find_function_pointers(const ModuleCode& code, const Memory& memory,
                                                       uint64_t load_bias,
                                                       const std::vector<uint64_t>& sorted_functions) {
  uint64_t remaining_bytes = uint64_t{256} << 20;
  FunctionPointers pointers;
  for (const arch::Range& range : code.get_data_ranges()) {
    if (range.size > remaining_bytes) return std::nullopt;
    remaining_bytes -= range.size;
    uint64_t address = range.start + (-range.start % sizeof(uint64_t));
    for (const uint64_t word :
         memory.read_array<uint64_t>(load_bias + address, range.size / sizeof(uint64_t))) {
      if (const uint64_t target = word - load_bias; target >= sorted_functions.front() &&
                                                    target <= sorted_functions.back() &&
                                                    std::ranges::binary_search(sorted_functions, target))
        pointers[address] = target;
      address += sizeof word;
    }
  }
  return pointers;
}

bool is_block_function(const AllocatorSymbol& symbol) {
  return symbol.role == AllocatorSymbol::kEntryPoint || symbol.role == AllocatorSymbol::kUnsupported;
}

AllocatorCall make_call(const BundledAllocator& allocator, uint64_t address, uint64_t target,
                        uint8_t length) {
  return {.address = address,
          .function = {target, allocator.symbols.at(target).signature},
          .instruction_length = length};
}

bool may_have_run(const ModuleCode::Function& function, const LoadedModule& module) {
  return !module.is_initializing || std::ranges::any_of(module.frame_addresses, [&](uint64_t address) {
    return function.range.contains(address - module.load_bias);
  });
}

CallsOrObstacle find_got_calls(const BundledAllocator& allocator, const LoadedModule& module,
                               const ModuleCode& code, const FunctionPointers& pointers,
                               const std::vector<ModuleCode::Reference>& references) {
  std::vector<AllocatorCall> calls;
  for (const auto& [address, target] : pointers) {
    const auto symbol = allocator.symbols.find(target);
    if (symbol == allocator.symbols.end() || !is_block_function(symbol->second)) continue;
    if (symbol->second.role != AllocatorSymbol::kEntryPoint || !code.is_in_got(address))
      return std::unexpected(address);
    // A copy that was loaded from the entry earlier would still point to the original function.
    for (const auto& [function, reference] : references) {
      if (reference.target == address && reference.type != arch::CodeReference::kIndirectBranch &&
          may_have_run(*function, module))
        return std::unexpected(reference.address);
    }
    calls.push_back(make_call(allocator, address, target, 0));
  }
  return calls;
}

CallsOrObstacle find_direct_calls(const BundledAllocator& allocator,
                                  const std::vector<ModuleCode::Reference>& references) {
  std::vector<AllocatorCall> calls;
  std::set<const ModuleCode::Function*> clients;
  std::set<const ModuleCode::Function*> internal_users;
  bool is_compiled_separately = allocator.separate_compilation_marker == 0;
  for (const auto& [function, reference] : references) {
    if (function == nullptr) return std::unexpected(reference.address);
    const auto target = allocator.symbols.find(reference.target);
    if (target == allocator.symbols.end() || target->second.role == AllocatorSymbol::kBlockless) continue;
    if (reference.target == allocator.separate_compilation_marker) is_compiled_separately = true;
    const auto source = allocator.symbols.find(function->range.start);
    const bool is_in_allocator = source != allocator.symbols.end();
    if (is_in_allocator &&
        (allocator.calls_entry_points || source->second.role != AllocatorSymbol::kInternal))
      continue;
    if (is_in_allocator && target->second.signature.operation == AllocatorOperation::kAllocate) continue;
    if (target->second.role == AllocatorSymbol::kInternal &&
        (is_in_allocator || allocator.may_own_function(*function))) {
      internal_users.insert(function);
    } else if (target->second.role == AllocatorSymbol::kEntryPoint &&
               reference.type == arch::CodeReference::kBranch) {
      clients.insert(function);
      calls.push_back(make_call(allocator, reference.address, reference.target, reference.length));
    } else {
      return std::unexpected(reference.address);
    }
  }
  if (!is_compiled_separately) return std::unexpected(allocator.separate_compilation_marker);
  // A client that also calls an internal function contains inlined code of the allocator.
  for (const ModuleCode::Function* client : clients) {
    if (internal_users.contains(client)) return std::unexpected(client->range.start);
  }
  return calls;
}

CallsOrObstacle find_calls(const BundledAllocator& allocator, const LoadedModule& module,
                           const ModuleCode& code, const FunctionPointers& pointers,
                           const std::vector<ModuleCode::Reference>& references) {
  if (allocator.symbols.empty() || allocator.is_link_time_optimized) return std::unexpected(0);
  for (const auto& [address, symbol] : allocator.symbols) {
    if (is_block_function(symbol) && code.is_exported(address)) return std::unexpected(address);
  }
  CallsOrObstacle calls = find_direct_calls(allocator, references);
  const CallsOrObstacle got_calls = find_got_calls(allocator, module, code, pointers, references);
  if (!calls || !got_calls) return calls ? got_calls : calls;
  calls->append_range(*got_calls);
  const auto free_call = std::ranges::find(*calls, AllocatorOperation::kFree, [](const AllocatorCall& call) {
    return call.function.signature.operation;
  });
  if (free_call == calls->end()) return std::unexpected(0);
  for (AllocatorCall& call : *calls) call.free_function = free_call->function;
  return calls;
}

}  // namespace

std::vector<AllocatorCall> find_allocator_calls(const LoadedModule& module, const Memory& memory) {
  const ModuleCode code(module.path, kAllocatorMarkerNames);
  const std::vector<BundledAllocator> allocators = find_bundled_allocators(code);
  std::vector<uint64_t> targets;
  for (const BundledAllocator& allocator : allocators)
    targets.append_range(std::views::keys(allocator.symbols));
  if (targets.empty()) return {};
  std::ranges::sort(targets);
  const std::optional<FunctionPointers> pointers =
      find_function_pointers(code, memory, module.load_bias, targets);
  if (!pointers) return {};
  targets.append_range(std::views::keys(*pointers));
  std::ranges::sort(targets);
  const std::vector<ModuleCode::Reference> references = code.find_references(targets);

  std::vector<AllocatorCall> calls;
  bool is_module_covered = true;
  for (const BundledAllocator& allocator : allocators) {
    const CallsOrObstacle result = find_calls(allocator, module, code, *pointers, references);
    if (result && calls.size() + result->size() <= protocol::kMaxAllocatorCalls) {
      calls.append_range(*result);
    } else {
      WHOFREED_LOG("allocator not redirected in ", module.path, " because of ",
                   debug::Hex{result.error_or(0)});
      is_module_covered = false;
    }
  }
  std::ranges::sort(calls, {}, &AllocatorCall::address);
  size_t remaining_count = calls.size();
  for (AllocatorCall& call : calls) {
    call.address += module.load_bias;
    call.function.address += module.load_bias;
    call.free_function.address += module.load_bias;
    call.remaining_count = --remaining_count;
    call.is_module_covered = is_module_covered;
  }
  return calls;
}

}  // namespace whofreed::target
