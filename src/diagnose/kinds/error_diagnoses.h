// One pure function per kind of finding. diagnose_error() selects among them.
#pragma once

#include "diagnose/error_description.h"

namespace whofreed::diagnose {

Finding diagnose_use_after_free(const ErrorDescription& error, const UseAfterFreeError& use);
Finding diagnose_use_after_return(const ErrorDescription& error, const UseAfterReturnError& use);
Finding diagnose_double_free(const ErrorDescription& error, const DoubleFreeError& double_free);
Finding diagnose_invalid_free(const ErrorDescription& error, const InvalidFreeError& invalid_free);
Finding diagnose_heap_overflow(const ErrorDescription& error, const HeapOverflowError& overflow);
Finding diagnose_uninitialized_use(const ErrorDescription& error, const UninitializedPointerError& use);
Finding diagnose_crash(const ErrorDescription& error, const CrashError& crash);

Finding diagnose_over_release(const ErrorDescription& error, const OverReleaseError& release);
Finding diagnose_over_release(const ErrorDescription& error, const PythonCheckError& failure);
Finding diagnose_traverse_mismatch(const ErrorDescription& error, const PythonCheckError& failure);
Finding diagnose_missing_gil(const ErrorDescription& error);

// Returns whether interpreter shutdown caused `error`, by freeing its block or by terminating its thread.
bool is_caused_by_shutdown(const ErrorDescription& error);
Finding diagnose_use_after_shutdown(const ErrorDescription& error);

}  // namespace whofreed::diagnose
