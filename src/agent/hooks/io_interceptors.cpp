// Intercepts the libc functions that pass a pointer to the kernel. Every interceptor of system_call_table.h
// forwards six integer registers, whatever the function's real parameters are.
#include <cerrno>
#include <functional>
#include <tuple>

#include "agent/base/next_definition.h"
#include "agent/base/real.h"
#include "agent/cpython/fatal_error_capture.h"
#include "agent/hooks/checked_call.h"
#include "agent/hooks/libc_binding.h"
#include "agent/hooks/system_call_table.h"

namespace whofreed::agent::hooks {
namespace {

struct CheckedFunction {
  CallSignature signature;
  // Some of the functions are variadic, and a variadic call also suits the others.
  NextFunction<long(...)> next_function{signature.function_name};
};

[[gnu::noinline]] long call_checked_function(CheckedFunction& function, CallArguments& arguments) {
  return invoke_checked(function.signature, arguments,
                        [&] { return std::apply(std::ref(function.next_function), arguments); });
}

}  // namespace

#define WHOFREED_DEFINE_CHECKED_FUNCTION(name, kinds)                     \
  namespace {                                                             \
  constinit CheckedFunction checked_##name{{#name, kinds}};               \
  }                                                                       \
  long intercept_##name(long a, long b, long c, long d, long e, long f) { \
    CallArguments arguments{a, b, c, d, e, f};                            \
    return call_checked_function(checked_##name, arguments);              \
  }

#define WHOFREED_EXPORT_CHECKED_FUNCTION(name, kinds)                                 \
  WHOFREED_HOOK long intercept_##name(long, long, long, long, long, long) asm(#name); \
  WHOFREED_DEFINE_CHECKED_FUNCTION(name, kinds)
WHOFREED_WRAPPED_SYSTEM_CALLS(WHOFREED_EXPORT_CHECKED_FUNCTION)
WHOFREED_LIBC_FUNCTIONS(WHOFREED_EXPORT_CHECKED_FUNCTION)

#define WHOFREED_BIND_CHECKED_FUNCTION(name, kinds) \
  WHOFREED_DEFINE_CHECKED_FUNCTION(name, kinds)     \
  WHOFREED_REGISTER_OPTIONAL_INTERCEPTOR(intercept_##name, checked_##name.next_function);
namespace {
WHOFREED_OPTIONAL_LIBC_FUNCTIONS(WHOFREED_BIND_CHECKED_FUNCTION)
}  // namespace

WHOFREED_HOOK ssize_t write(int descriptor, const void* buffer, size_t byte_count) {
  buffer = check_pointer(buffer, __func__, byte_count);
  if (descriptor == STDERR_FILENO)
    cpython::capture_stderr_write({static_cast<const char*>(buffer), byte_count});
  return real::write(descriptor, buffer, byte_count);
}

// Its seventh argument is on the stack.
WHOFREED_HOOK ssize_t __recvfrom_chk(int socket, void* buffer, size_t byte_count, size_t buffer_size,
                                     int flags, sockaddr* peer_address, socklen_t* peer_address_size) {
  static constinit NextFunction<decltype(__recvfrom_chk)> next_function{"__recvfrom_chk"};
  return next_function(socket, check_pointer(buffer, "recvfrom", byte_count), byte_count, buffer_size, flags,
                       check_pointer(peer_address, "recvfrom"), check_pointer(peer_address_size, "recvfrom"));
}

WHOFREED_HOOK int fputs(const char* text, FILE* stream) {
  if (stream == stderr)
    cpython::capture_stderr_fputs(text, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  return real::fputs(text, stream);
}

WHOFREED_HOOK int intercept_ioctl(int descriptor, unsigned long request, void* argument) asm("ioctl");
WHOFREED_HOOK int intercept_ioctl(int descriptor, unsigned long request, void* argument) {
  static constinit CheckedFunction function{{"ioctl", "--i"}};
  CallArguments arguments{descriptor, static_cast<long>(request), reinterpret_cast<long>(argument)};
  const auto result = static_cast<int>(call_checked_function(function, arguments));
  // For a request that does not encode its argument, only EFAULT proves that it is a pointer.
  if (result == -1 && errno == EFAULT && !is_pointer_ioctl(request) && is_dangling_address(arguments[2])) {
    return static_cast<int>(function.next_function(descriptor, request, check_pointer(argument, "ioctl")));
  }
  return result;
}

}  // namespace whofreed::agent::hooks
