// Symbolizes the JIT frames of .NET.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "finding/finding.h"
#include "runtimes/dotnet/supervisor/clr_access.h"
#include "runtimes/dotnet/supervisor/portable_pdb.h"
#include "target/jit_reader.h"
#include "target/unwinder.h"

namespace whofreed::target {

class ClrJitReader final : public JitReader {
 public:
  ClrJitReader(const Memory& memory, Module runtime_module)
      : memory_(memory), runtime_module_(std::move(runtime_module)) {}

  std::optional<std::vector<Frame>> symbolize_location(const runtimes::JitLocation& location) override;

 private:
  std::vector<Frame> symbolize_dotnet_method(const ClrMethod& method);

  const Memory& memory_;
  Module runtime_module_;
  std::optional<ClrAccess> clr_;  // created on first use, because it starts a process
  std::map<std::string, std::unique_ptr<PortablePdb>> pdbs_;  // by assembly path; null if it has no PDB
};

// Removes the namespace, type arguments and parameters from `full_name`, giving for example `Order.Total`.
std::string shorten_method_name(std::string_view full_name);

}  // namespace whofreed::target
