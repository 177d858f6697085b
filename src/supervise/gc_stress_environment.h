// Sets environment variables that make tracing collectors run more often and JIT compilers optimize sooner.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace whofreed::supervise {

// Values that are already in `environment` take precedence.
void set_gc_stress_environment(uint32_t seed, std::vector<std::string>& environment);
// Guesses whether `program` runs on a runtime that has a tracing collector.
bool has_tracing_collector(const std::string& program);

}  // namespace whofreed::supervise
