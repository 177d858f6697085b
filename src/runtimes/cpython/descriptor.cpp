#include "runtimes/descriptor.h"

#include "runtimes/cpython/paths.h"

namespace whofreed::cpython {

constinit const runtimes::Descriptor kDescriptor{.language_name = "python",
                                                 .is_support_module = is_interpreter_module};

}  // namespace whofreed::cpython
