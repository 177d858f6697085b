// A correct program that depends on the runtime's signal handlers. With "overflow" it overflows the stack.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

static class RuntimeSignals {
  static string nullString = null;

  static int Recurse(int depth) => Recurse(depth + 1) + 1;

  static long RunRounds(int rounds) {
    long total = 0;
    for (int round = 0; round < rounds; round++) {
      try { total += nullString.Length; } catch (NullReferenceException) { total += 1; }
      try { total += 1 / (round - round); } catch (DivideByZeroException) { total += 2; }
      var names = new Dictionary<int, string>();
      for (int i = 0; i < 2000; i++) names[i] = i.ToString();
      total += names.Values.Sum(name => name.Length);
    }
    return total;
  }

  static void Main(string[] arguments) {
    if (arguments[0] == "overflow") Recurse(0);
    long total = 0;
    var threads = Enumerable.Range(0, 32).Select(_ => new Thread(() => Interlocked.Add(ref total, RunRounds(int.Parse(arguments[0]))))).ToList();
    threads.ForEach(thread => thread.Start());
    threads.ForEach(thread => thread.Join());
    Console.WriteLine(total);
  }
}
