// A minimal adapter that lets `dotnet test` run one test without a package feed.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

[FileExtension(".dll"), DefaultExecutorUri(Address), ExtensionUri(Address)]
public class Adapter : ITestDiscoverer, ITestExecutor {
  const string Address = "executor://widgets";

  static unsafe void FreeTwice() {
    void* block = NativeMemory.Alloc(48); // allocated
    NativeMemory.Free(block); // freed
    NativeMemory.Free(block); // used
  }

  public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle results) {
    foreach (string source in sources) {
      FreeTwice();
      results.RecordResult(new TestResult(new TestCase("FreeTwice", new Uri(Address), source)) { Outcome = TestOutcome.Passed });
    }
  }

  public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle results) {}
  public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger log, ITestCaseDiscoverySink sink) {}
  public void Cancel() {}
}
