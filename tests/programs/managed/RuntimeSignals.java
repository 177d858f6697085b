// A correct program that depends on the JVM's signal handlers: null checks, safepoints and stack overflows.
import java.util.HashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

public class RuntimeSignals {
  static int recurse(int depth) { return recurse(depth + 1) + 1; }

  static int length(String text) { return text.length(); }

  static long runRounds(int rounds) {
    long total = 0;
    try { recurse(0); } catch (StackOverflowError expected) { total += 5; }
    for (int round = 0; round < rounds; round++) {
      var names = new HashMap<Integer, String>();
      for (int i = 0; i < 2000; i++) names.put(i, Integer.toString(i));
      for (int i = 0; i <= 2000; i++) {
        try { total += length(names.get(i)); } catch (NullPointerException expected) { total += 1; }
      }
    }
    return total;
  }

  public static void main(String[] arguments) throws Exception {
    var total = new AtomicLong();
    var threads = Stream.generate(() -> new Thread(() -> total.addAndGet(runRounds(Integer.parseInt(arguments[0]))))).limit(32).toList();
    threads.forEach(Thread::start);
    for (Thread thread : threads) thread.join();
    System.out.println(total);
  }
}
