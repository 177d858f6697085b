#include "agent/hooks/kernel_arguments.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>

#include "agent/cpython/heap_refcount_watchpoint.h"
#include "agent/heap/end_guards.h"
#include "agent/heap/page_slots.h"
#include "agent/heap/poisoning.h"
#include "agent/heap/recovery.h"
#include "agent/thread/supervisor_client.h"
#include "arch/safe_load.h"

namespace whofreed::agent::hooks {
namespace {

using arch::safe_load;

[[gnu::cold]] protocol::Reply report_argument(uintptr_t address, const char* function_name) {
  return supervisor_client::send_request(protocol::MessageType::kFreedBufferArgument, address, function_name);
}

// Checks the pointer that is stored at `field_address`, and returns it.
uintptr_t check_field(uintptr_t field_address, size_t max_bytes, const char* function_name) {
  const uintptr_t address = safe_load(field_address);
  const uintptr_t checked_address = check_address(address, max_bytes, function_name);
  if (checked_address != address) *reinterpret_cast<uintptr_t*>(field_address) = checked_address;
  return checked_address;
}

void check_io_vectors(uintptr_t vectors, size_t vector_count, const char* function_name) {
  if (vectors == 0 || vector_count > IOV_MAX) return;
  for (uintptr_t vector = vectors; vector < vectors + (vector_count * sizeof(iovec)); vector += sizeof(iovec))
    check_field(vector + offsetof(iovec, iov_base), safe_load(vector + offsetof(iovec, iov_len)),
                function_name);
}

void check_message(uintptr_t header, const char* function_name) {
  if (header == 0) return;
  if (safe_load<socklen_t>(header + offsetof(msghdr, msg_namelen)) != 0)
    check_field(header + offsetof(msghdr, msg_name), kUnknownSize, function_name);
  if (safe_load(header + offsetof(msghdr, msg_controllen)) != 0)
    check_field(header + offsetof(msghdr, msg_control), kUnknownSize, function_name);
  if (const size_t vector_count = safe_load(header + offsetof(msghdr, msg_iovlen)))
    check_io_vectors(check_field(header + offsetof(msghdr, msg_iov), kUnknownSize, function_name),
                     vector_count, function_name);
}

bool is_pointer_fcntl(int command) {
  constexpr std::array kCommands{F_GETLK,     F_SETLK,      F_SETLKW,    F_OFD_GETLK,
                                 F_OFD_SETLK, F_OFD_SETLKW, F_GETOWN_EX, F_SETOWN_EX};
  return std::ranges::contains(kCommands, command);
}

// A correct unlock may wake a futex that another thread has already freed.
bool is_futex_wait(int operation) {
  constexpr std::array kOperations{FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_LOCK_PI};
  return std::ranges::contains(kOperations, operation & FUTEX_CMD_MASK);
}

bool is_pointer_argument(char kind, const CallArguments& arguments, size_t index) {
  if (kind == 'i') return is_pointer_ioctl(arguments[index - 1]);
  if (kind == 'l') return is_pointer_fcntl(static_cast<int>(arguments[index - 1]));
  if (kind == 'E') return static_cast<int>(arguments[index - 2]) != EPOLL_CTL_DEL;
  if (kind == 'f') return is_futex_wait(static_cast<int>(arguments[index + 1]));
  return kind != '-';
}

// The upper half of an int argument's register is undefined.
size_t get_element_count(char kind, const CallArguments& arguments, size_t index) {
  switch (kind) {
    case 'b':
      return arguments[index + 1];
    case 'e':
      return static_cast<size_t>(arguments[index + 1]) * arguments[index + 2];
    case 'c':
      return static_cast<uint32_t>(arguments[index - 1]);
    case 'n':
    case 'v':
    case 'M':
      return static_cast<uint32_t>(arguments[index + 1]);
    default:
      return 1;
  }
}

void check_elements(char kind, uintptr_t address, size_t element_count, const char* function_name) {
  if (kind == 'v') check_io_vectors(address, element_count, function_name);
  if (kind == 'm' || kind == 'M') {
    for (size_t i = 0; i < std::min<size_t>(element_count, IOV_MAX); ++i)
      check_message(address + (i * sizeof(mmsghdr)), function_name);
  }
  while (kind == 'a' && check_field(address, kUnknownSize, function_name) != 0) address += sizeof(char*);
}

}  // namespace

// A caller may omit the argument of a request that takes none, so its register holds an arbitrary value.
bool is_pointer_ioctl(uint32_t request) {
  // These requests are older than the encoding of a direction and a size.
  constexpr auto kLegacyRequests =
      std::to_array<uint32_t>({TCGETS,   TCSETS,    TCSETSW,   TCSETSF,  TCGETA,   TCSETA,      TCSETAW,
                               TCSETAF,  TIOCGPGRP, TIOCSPGRP, TIOCOUTQ, TIOCSTI,  TIOCGWINSZ,  TIOCSWINSZ,
                               TIOCMGET, TIOCMBIS,  TIOCMBIC,  TIOCMSET, FIONREAD, TIOCGSERIAL, TIOCSSERIAL,
                               TIOCPKT,  FIONBIO,   TIOCSETD,  TIOCGETD, TIOCGSID, FIOASYNC,    FIOQSIZE});
  return (_IOC_DIR(request) != _IOC_NONE && _IOC_SIZE(request) != 0) ||
         (_IOC_TYPE(request) == SOCK_IOC_TYPE && request != SIOCGSKNS) ||
         std::ranges::contains(kLegacyRequests, request);
}

bool is_dangling_address(uintptr_t address) {
  return heap::poisoning::is_tagged_pointer(address) || heap::recovery::is_freed_address(address);
}

uintptr_t check_address(uintptr_t address, size_t max_bytes, const char* function_name) {
  if (arch::is_noncanonical(address)) [[unlikely]] {
    if (heap::poisoning::is_tagged_pointer(address)) {
      heap::recovery::restore_block(report_argument(address, function_name).block);
      address = protocol::PointerTag::strip_tag(address);
    } else if (protocol::FillPattern(address).is_valid()) {
      // The kernel rejects a noncanonical address even for an empty buffer.
      if (max_bytes == 0) return 0;
      report_argument(address, function_name);
    }
  }
  if (max_bytes == 0 || !process.address_map.contains(address)) return address;
  // A kernel write cannot be single-stepped, so clear the watchpoint of an object that it may write to.
  if (auto* record =
          process.settings.watched_site.has_refcount() ? heap::page_slots::find_record(address) : nullptr)
    cpython::clear_refcount_watchpoint(*record);
  if (heap::recovery::is_freed_address(address)) [[unlikely]] {
    report_argument(address, function_name);
    heap::recovery::restore_block(address);
  }
  heap::end_guards::prepare_kernel_access(address, max_bytes);
  return address;
}

void check_arguments(const char* signature, CallArguments& arguments, const char* function_name) {
  // Until then, no handler resumes a safe_load that faults.
  if (process.state_header == nullptr) return;
  for (size_t i = 0; signature[i] != '\0'; ++i) {
    const char kind = signature[i];
    if (arguments[i] == 0 || !is_pointer_argument(kind, arguments, i)) continue;
    const size_t element_count = get_element_count(kind, arguments, i);
    const bool counts_bytes = kind == 'b' || kind == 'e' || element_count == 0;
    const uintptr_t address =
        check_address(arguments[i], counts_bytes ? element_count : kUnknownSize, function_name);
    arguments[i] = static_cast<long>(address);
    check_elements(kind, address, element_count, function_name);
  }
}

}  // namespace whofreed::agent::hooks
