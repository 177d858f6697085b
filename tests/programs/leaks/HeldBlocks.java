// Keeps the only pointers to native blocks in the Java heap. With an argument, it also loses some blocks.
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;

public class HeldBlocks {
  static final long[] addresses = new long[200];

  public static void main(String[] arguments) throws Throwable {
    Linker linker = Linker.nativeLinker();
    MethodHandle malloc =
        linker.downcallHandle(
            linker.defaultLookup().find("malloc").get(),
            FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG));
    for (int i = 0; i < addresses.length; ++i) addresses[i] = (long) malloc.invokeExact(100L);
    for (int i = 0; i < 200 * arguments.length; ++i) {
      long address = (long) malloc.invokeExact(100L);  // allocated
    }
  }
}
