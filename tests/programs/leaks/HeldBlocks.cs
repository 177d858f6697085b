// Keeps the only pointers to native blocks in the .NET heap. With an argument, it also loses some blocks.
using System;
using System.Runtime.InteropServices;

static class HeldBlocks {
  static readonly IntPtr[] addresses = new IntPtr[200];

  static void Main(string[] arguments) {
    for (int i = 0; i < addresses.Length; ++i) addresses[i] = Marshal.AllocHGlobal(100);
    for (int i = 0; i < 200 * arguments.Length; ++i) {
      Marshal.AllocHGlobal(100);  // allocated
    }
  }
}
