// JNA frees a Memory once it is unreachable, even if its address is still in use. An argument keeps it reachable.
import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.lang.ref.Reference;

public class JnaMemory {
  public interface Widgets extends Library {
    long widget_read(long widget);
  }

  public static void main(String[] arguments) throws Exception {
    Widgets widgets = Native.load("widget", Widgets.class);
    Memory memory = new Memory(16); // allocated
    long address = Pointer.nativeValue(memory);
    memory.setLong(0, address + 8);
    if (arguments.length == 0) memory = null;
    System.gc();
    Thread.sleep(300);
    widgets.widget_read(address); // used
    Reference.reachabilityFence(memory);
  }
}
