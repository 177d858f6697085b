// Explains a finalizer that ran while its native handle was in use, in the terms of its runtime.
#pragma once

#include "diagnose/error_description.h"

namespace whofreed::diagnose {

// Rewrites the summary and remedy of `finding` if a finalizer or cleaner thread freed the block.
void attribute_to_finalizer(const ErrorDescription& error, Finding& finding);

}  // namespace whofreed::diagnose
