// Passes a mapping to native code after unmapping it, so HotSpot writes its error log and aborts.
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

public class UnmappedFile {
  public static void main(String[] arguments) throws Throwable {
    var linker = Linker.nativeLinker();
    var compare =
        linker.downcallHandle(
            linker.defaultLookup().find("strcmp").orElseThrow(),
            FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG));
    long text = Arena.global().allocateFrom("text").address();
    int order = (int) compare.invokeExact(text, text);
    var arena = Arena.ofConfined();
    var channel = FileChannel.open(Path.of("UnmappedFile.java"));
    long address = channel.map(FileChannel.MapMode.READ_ONLY, 0, 100, arena).address(); // allocated
    arena.close(); // freed
    order += (int) compare.invokeExact(address, text); // used
    System.out.println(order);
  }
}
