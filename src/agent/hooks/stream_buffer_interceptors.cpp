// Checks the buffer that a program gives a stdio stream. libc passes it to the kernel long afterwards, from
// any of its stream functions or at exit, through the `read` and `write` entries of its table of file
// operations.
#include <algorithm>
#include <span>

#include "agent/base/elf_image.h"
#include "agent/base/lock.h"
#include "agent/base/next_definition.h"
#include "agent/base/process.h"
#include "agent/base/real.h"
#include "agent/hooks/kernel_arguments.h"

namespace whofreed::agent::hooks {
namespace {

using StreamTransfer = ssize_t(FILE* stream, void* buffer, ssize_t byte_count);
constinit NextFunction<StreamTransfer> libc_file_read{"_IO_file_read"};
constinit NextFunction<StreamTransfer> libc_file_write{"_IO_file_write"};

ssize_t read_stream(FILE* stream, void* buffer, ssize_t byte_count) {
  return libc_file_read(stream, check_pointer(buffer, "read", byte_count), byte_count);
}

ssize_t write_stream(FILE* stream, void* buffer, ssize_t byte_count) {
  return libc_file_write(stream, check_pointer(buffer, "write", byte_count), byte_count);
}

// Patches the tables when a stream first gets a buffer from the heap, which few programs do.
char* watch_stream_buffer(char* buffer) {
  static constinit std::atomic<bool> is_patched = false;
  if (!process.address_map.contains(reinterpret_cast<uintptr_t>(buffer)) || is_patched.exchange(true))
    return buffer;
  const Lock lock(LockId::kImports);
  ElfImage::for_each([](const ElfImage& image) {
    for (const char* table_name : {"_IO_file_jumps", "_IO_wfile_jumps"}) {
      const Elf64_Sym* table = image.find_symbol(table_name);
      if (table == nullptr) continue;
      for (uint64_t& entry :
           std::span(image.find_symbol_address<uint64_t*>(table_name), table->st_size / kWordSize)) {
        if (entry == reinterpret_cast<uintptr_t>(libc_file_read.resolve_function()))
          image.overwrite_word(entry, reinterpret_cast<uintptr_t>(read_stream));
        if (entry == reinterpret_cast<uintptr_t>(libc_file_write.resolve_function()))
          image.overwrite_word(entry, reinterpret_cast<uintptr_t>(write_stream));
      }
    }
  });
  return buffer;
}

}  // namespace

WHOFREED_HOOK int setvbuf(FILE* stream, char* buffer, int mode, size_t size) noexcept {
  static constinit NextFunction<decltype(::setvbuf)> next_setvbuf{"setvbuf"};
  return next_setvbuf(stream, watch_stream_buffer(buffer), mode, size);
}

WHOFREED_HOOK void setbuffer(FILE* stream, char* buffer, size_t size) noexcept {
  static constinit NextFunction<decltype(::setbuffer)> next_setbuffer{"setbuffer"};
  next_setbuffer(stream, watch_stream_buffer(buffer), size);
}

WHOFREED_HOOK void setbuf(FILE* stream, char* buffer) noexcept { setbuffer(stream, buffer, BUFSIZ); }

}  // namespace whofreed::agent::hooks
