// Tells the agents where a module calls its bundled allocator.
#pragma once

#include <map>
#include <vector>

#include "supervise/listener.h"
#include "target/symbolizer.h"

namespace whofreed::supervise {

class AllocatorCallServer {
 public:
  // Replies to a kFindAllocatorCall request, which must carry the process's `mem` and `maps` files.
  void serve_request(const AgentRequest& request, target::Symbolizer& symbolizer);

 private:
  // The calls of the module that each process is being told about. An agent asks for one module at a time.
  std::map<pid_t, std::vector<protocol::AllocatorCall>> calls_by_process_;
};

}  // namespace whofreed::supervise
