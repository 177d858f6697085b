#include "runtimes/dotnet/supervisor/clr_access.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "arch/machine_type.h"
#include "os/credentials.h"

namespace whofreed::target {
namespace {

using HResult = int32_t;
using Utf16Buffer = std::array<char16_t, 1024>;

constexpr HResult kNotImplemented = static_cast<HResult>(0x8000'4001);
constexpr HResult kNoInterface = static_cast<HResult>(0x8000'4002);
constexpr HResult kFailed = static_cast<HResult>(0x8000'4005);

struct Guid {
  uint32_t data1;
  uint16_t data2;
  uint16_t data3;
  std::array<uint8_t, 8> data4;

  bool operator==(const Guid&) const = default;
};

// The interface ids and vtable slots are defined by the runtime's clrdata.idl and xclrdata.idl.
constexpr Guid kDataTargetIid{0x3e11ccee, 0xd08b, 0x43e5, {0xaf, 0x01, 0x32, 0x71, 0x7a, 0x64, 0xda, 0x03}};
constexpr Guid kDataProcessIid{0x5c552ab6, 0xfc09, 0x4cb3, {0x8e, 0x36, 0x22, 0xfa, 0x03, 0xc7, 0x98, 0xb7}};
enum VtableSlot : uint8_t {
  kStartEnumMethodInstancesByAddress = 27,  // IXCLRDataProcess
  kEnumMethodInstanceByAddress = 28,
  kGetTokenAndScope = 5,  // IXCLRDataMethodInstance
  kGetName = 6,
  kGetIlOffsetsByAddress = 12,
  kGetFileName = 30,  // IXCLRDataModule
};

// Returns whether `object` is non-null and its method at `slot` returned S_OK.
template <class... Arguments>
bool call_method(void* object, VtableSlot slot, Arguments... arguments) {
  using Method = HResult (*)(void*, Arguments...);
  return object != nullptr && (*static_cast<Method**>(object))[slot](object, arguments...) == 0;
}

// Implements ICLRDataTarget. The declaration order of the virtual functions must match its vtable.
class DataTarget {
 public:
  DataTarget(const Memory& memory, uint64_t runtime_base) : memory_(memory), runtime_base_(runtime_base) {}

  virtual HResult query_interface(const Guid& requested_iid, void** out) {
    *out = requested_iid == kDataTargetIid ? this : nullptr;
    return *out != nullptr ? 0 : kNoInterface;
  }
  virtual uint32_t add_ref() { return 1; }
  virtual uint32_t release() { return 1; }
  virtual HResult get_machine_type(uint32_t* type) { return set_output(type, arch::kPeMachineType); }
  virtual HResult get_pointer_size(uint32_t* size) { return set_output(size, 8U); }
  virtual HResult get_image_base(const char16_t* /*name*/, uint64_t* base) {
    return set_output(base, runtime_base_);
  }
  virtual HResult read_virtual(uint64_t address, std::byte* buffer, uint32_t size, uint32_t* bytes_read) {
    *bytes_read = memory_.copy_bytes(address, {buffer, size});
    return *bytes_read != 0 || size == 0 ? 0 : kFailed;
  }
  virtual HResult write_virtual() { return kNotImplemented; }
  virtual HResult get_tls_value() { return kNotImplemented; }
  virtual HResult set_tls_value() { return kNotImplemented; }
  virtual HResult get_current_thread_id() { return kNotImplemented; }
  virtual HResult get_thread_context() { return kNotImplemented; }
  virtual HResult set_thread_context() { return kNotImplemented; }
  virtual HResult request() { return kNotImplemented; }

 private:
  template <class T>
  static HResult set_output(T* out, T value) {
    *out = value;
    return 0;
  }

  const Memory& memory_;
  uint64_t runtime_base_;
};

struct LookupReply {
  uint32_t token = 0;
  int32_t il_offset = -1;
  Utf16Buffer name{};
  Utf16Buffer assembly{};
};

LookupReply look_up_method(void* process, uint64_t pc) {
  constexpr uint32_t kCapacity = std::tuple_size_v<Utf16Buffer> - 1;
  constexpr uint64_t kMaxBackOffset = 256;
  LookupReply reply;
  uint64_t enumeration_handle = 0;
  void* method = nullptr;
  void* module = nullptr;
  uint32_t output_count = 0;
  if (!call_method(process, kStartEnumMethodInstancesByAddress, pc, module, &enumeration_handle) ||
      !call_method(process, kEnumMethodInstanceByAddress, &enumeration_handle, &method))
    return reply;
  call_method(method, kGetName, 0U, kCapacity, &output_count, reply.name.data());
  call_method(method, kGetTokenAndScope, &reply.token, &module);
  call_method(module, kGetFileName, kCapacity, &output_count, reply.assembly.data());
  // Optimized code has address ranges with no IL offset, so search backward from `pc`.
  for (uint64_t back_offset = 0; reply.il_offset < 0 && back_offset < kMaxBackOffset; back_offset += 2)
    call_method(method, kGetIlOffsetsByAddress, pc - back_offset, 1U, &output_count, &reply.il_offset);
  return reply;
}

[[noreturn]] void serve_requests(const std::string& library_path, DataTarget target, int socket) {
  // The library's directory may be inaccessible once the privileges are dropped.
  const Descriptor library_file = open_regular_file(library_path);
  if (!library_file || !drop_privileges_to_target()) _exit(1);
  void* handle = dlopen(("/proc/self/fd/" + std::to_string(library_file.get())).c_str(), RTLD_NOW);
  const auto dll_main = reinterpret_cast<int (*)(void*, uint32_t, void*)>(dlsym(handle, "DllMain"));
  const auto create_instance =
      reinterpret_cast<HResult (*)(const Guid&, DataTarget*, void**)>(dlsym(handle, "CLRDataCreateInstance"));
  void* process = nullptr;
  if (dll_main != nullptr) dll_main(handle, 1, nullptr);
  if (create_instance == nullptr || create_instance(kDataProcessIid, &target, &process) != 0) _exit(1);
  for (uint64_t pc = 0; recv(socket, &pc, sizeof pc, 0) == sizeof pc;) {
    const LookupReply reply = look_up_method(process, pc);
    send(socket, &reply, sizeof reply, MSG_NOSIGNAL);
  }
  _exit(0);
}

// Returns "?" if `text`, which comes from the target, is not valid UTF-16.
std::string to_utf8(Utf16Buffer text) try {
  text.back() = 0;
  return std::filesystem::path(text.data()).native();
} catch (const std::filesystem::filesystem_error&) {
  return "?";
}

}  // namespace

ClrAccess::ClrAccess(const Memory& memory, const Module& runtime_module) {
  const std::string library_path =
      std::filesystem::path(runtime_module.path).replace_filename("libmscordaccore.so");
  // dlopen executes code from the library, so it must be owned by root or this user and not be
  // world-writable. A path through /proc/PID/root is a container's, whose code must not run outside it.
  struct stat file_status{};
  std::array<int, 2> socket_pair{};
  if (library_path.starts_with("/proc/") || stat(library_path.c_str(), &file_status) != 0 ||
      (file_status.st_uid != 0 && file_status.st_uid != geteuid()) || (file_status.st_mode & S_IWOTH) != 0 ||
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket_pair.data()) != 0) {
    return;
  }
  socket_ = Descriptor(socket_pair[0]);
  const Descriptor child_socket(socket_pair[1]);
  const timeval receive_timeout{.tv_sec = 5, .tv_usec = 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &receive_timeout, sizeof receive_timeout);
  child_pid_ = fork();
  if (child_pid_ != 0) return;
  socket_ = Descriptor();
  memory.open_backing_files();
  serve_requests(library_path, {memory, runtime_module.range.start}, child_socket.get());
}

ClrAccess::~ClrAccess() {
  if (child_pid_ > 0 && kill(child_pid_, SIGKILL) == 0) waitpid(child_pid_, nullptr, 0);
}

std::optional<ClrMethod> ClrAccess::find_method(uint64_t pc) {
  LookupReply reply;
  if (send(socket_.get(), &pc, sizeof pc, MSG_NOSIGNAL) < 0 ||
      recv(socket_.get(), &reply, sizeof reply, 0) != sizeof reply)
    socket_ = Descriptor();
  if (reply.name.front() == 0) return std::nullopt;
  return ClrMethod{to_utf8(reply.name), to_utf8(reply.assembly), reply.token,
                   reply.il_offset < 0 ? std::nullopt : std::optional<uint32_t>(reply.il_offset)};
}

}  // namespace whofreed::target
