// Fills in the fields that the findings of all classified errors share.
#pragma once

#include "diagnose/error_description.h"

namespace whofreed::diagnose {

// Returns a finding with the events of `error`, in the order culprit, used, freed, allocated.
Finding make_base_finding(Kind kind, const ErrorDescription& error);

}  // namespace whofreed::diagnose
