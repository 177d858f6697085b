#include "cli/path_pattern.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

namespace whofreed::cli {
namespace {

std::string get_process_rank() {
  for (const char* variable_name :
       {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "RANK", "SLURM_PROCID"}) {
    const char* value =
        std::getenv(variable_name);  // NOLINT(concurrency-mt-unsafe): no other thread exists yet
    if (value != nullptr) return std::to_string(std::strtoul(value, nullptr, 10));
  }
  return "0";
}

std::string get_hostname() {
  std::array<char, 256> hostname{};
  gethostname(hostname.data(), hostname.size() - 1);
  return hostname.data();
}

}  // namespace

std::string expand_path_pattern(const std::string& pattern) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char specifier = pattern[i] == '%' ? pattern[i + 1] : '\0';
    if (specifier == 'p') path += std::to_string(getpid());
    if (specifier == 'r') path += get_process_rank();
    if (specifier == 'h') path += get_hostname();
    const bool is_placeholder = specifier == 'p' || specifier == 'r' || specifier == 'h';
    if (!is_placeholder) path += pattern[i];
    if (is_placeholder || specifier == '%') ++i;
  }
  return path;
}

}  // namespace whofreed::cli
