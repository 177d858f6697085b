// A finalizer may release the widget as soon as its handle has been read. Arguments: seconds, and "fixed".
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Shop;

sealed class Wrapper {
  [DllImport("widget")] static extern IntPtr widget_new(long value);
  [DllImport("widget")] static extern void widget_free(IntPtr widget);
  [DllImport("widget")] public static extern long widget_read(IntPtr widget);
  public readonly IntPtr Handle;

  [MethodImpl(MethodImplOptions.NoInlining)]
  public Wrapper(long value) {
    Handle = widget_new(value); // allocated
  }

  ~Wrapper() {
    widget_free(Handle); // freed
  }
}

static class EarlyFinalizer {
  public static object Garbage;

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long ReadWithoutKeepAlive(long value) {
    IntPtr handle = new Wrapper(value).Handle;
    if (handle == 0) return -1;
    Garbage = new byte[4096];
    long result = Wrapper.widget_read(handle); // used
    return result;
  }

  static long ReadWithKeepAlive(long value) {
    var wrapper = new Wrapper(value);
    Garbage = new byte[4096];
    long result = Wrapper.widget_read(wrapper.Handle);
    GC.KeepAlive(wrapper);
    return result;
  }

  public static int Main(string[] arguments) {
    var stopwatch = Stopwatch.StartNew();
    for (long i = 0; stopwatch.Elapsed.TotalSeconds < double.Parse(arguments[0]); i++) {
      if ((arguments.Length > 1 ? ReadWithKeepAlive(i) : ReadWithoutKeepAlive(i)) != i) return 3;
    }
    Console.WriteLine("done");
    return 0;
  }
}
