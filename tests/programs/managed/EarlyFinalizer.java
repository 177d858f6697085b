// A collector may release the widget as soon as its handle has been read.
// Arguments: "finalizer", "cleaner" or "buffer", seconds, and "fixed".
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;

public class EarlyFinalizer {
  static native long create(long value);
  static native void destroy(long handle);
  static native long read(long handle);

  static final Cleaner CLEANER = Cleaner.create();
  static Object garbage;

  static class Wrapper {
    final long handle;

    Wrapper(long value) {
      handle = create(value); // allocated
    }
  }

  static class Finalized extends Wrapper {
    Finalized(long value) { super(value); }

    @Override @SuppressWarnings({"deprecation", "removal"})
    protected void finalize() {
      destroy(handle); // freed
    }
  }

  static Wrapper createWithCleaner(long value) {
    Wrapper wrapper = new Wrapper(value);
    long handle = wrapper.handle;
    CLEANER.register(wrapper, () -> destroy(handle));
    return wrapper;
  }

  static long readOnce(boolean finalized, long value, boolean fixed) {
    Wrapper wrapper = finalized ? new Finalized(value) : createWithCleaner(value);
    long handle = wrapper.handle;
    Object reachable = fixed ? wrapper : null;
    wrapper = null;
    garbage = new byte[4096];
    long result = read(handle); // used
    Reference.reachabilityFence(reachable);
    return result;
  }

  static void readBuffer(boolean fixed) throws Exception {
    var field = Buffer.class.getDeclaredField("address");
    field.setAccessible(true);
    ByteBuffer buffer = ByteBuffer.allocateDirect(64).order(java.nio.ByteOrder.nativeOrder());
    long address = field.getLong(buffer);
    buffer.putLong(address + 8);
    if (!fixed) buffer = null;
    System.gc();
    Thread.sleep(300);
    read(address);
    Reference.reachabilityFence(buffer);
  }

  public static void main(String[] arguments) throws Exception {
    System.loadLibrary("widget");
    if (arguments[0].equals("buffer")) readBuffer(arguments.length > 2);
    long end = System.nanoTime() + (long) (Double.parseDouble(arguments[1]) * 1e9);
    for (long i = 0; System.nanoTime() < end; i++) {
      if (readOnce(arguments[0].equals("finalizer"), i, arguments.length > 2) != i) System.exit(3);
    }
    System.out.println("done");
  }
}
