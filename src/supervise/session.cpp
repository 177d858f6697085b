#include "supervise/session.h"

#include <sys/wait.h>

#include "supervise/agent_settings.h"
#include "supervise/deadlock_monitor.h"
#include "supervise/error_analyzer.h"
#include "supervise/event_loop.h"
#include "supervise/gpu_analyzer.h"
#include "supervise/launch.h"
#include "supervise/leak_analyzer.h"
#include "supervise/oom_monitor.h"

namespace whofreed::supervise {
namespace {

// The analyzers are polled and finished in this order.
AnalyzerList make_analyzers(const AnalyzerContext& context, LeakScanner& leak_scanner) {
  AnalyzerList analyzers;
  auto oom_monitor = std::make_unique<OomMonitor>(context, leak_scanner);
  auto error_analyzer = std::make_unique<ErrorAnalyzer>(context, *oom_monitor);
  analyzers.push_back(std::move(oom_monitor));
  analyzers.push_back(std::make_unique<DeadlockMonitor>(context));
  if (context.state.settings.gpu) analyzers.push_back(std::make_unique<GpuAnalyzer>(context));
  if (context.state.settings.leaks)
    analyzers.push_back(std::make_unique<LeakAnalyzer>(context, leak_scanner));
  analyzers.push_back(std::move(error_analyzer));
  return analyzers;
}

}  // namespace

Mode get_session_mode(const config::Settings& settings) { return settings.exact ? Mode::kExact : Mode::kRun; }

Report run_session(const config::Settings& settings, const SessionObserver& observer) {
  protocol::Settings agent_settings = make_agent_settings(settings);
  const AgentLibrary agent_library(settings.gpu);
  Listener listener(agent_settings);
  SignalRelay signal_relay;
  const ProcessTree process_tree;
  SessionState state(settings);
  ReportPublisher publisher(state, observer);
  HaltController halt_controller(state, publisher, listener, process_tree,
                                 signal_relay.get_inherited_signals());
  const AnalyzerContext context{state, publisher, halt_controller};
  LeakScanner leak_scanner(state, listener);
  MessageDispatcher dispatcher(state, make_analyzers(context, leak_scanner),
                               agent_library.get_preload_path());

  const LaunchResult launch_result = launch_command(settings, agent_settings, agent_library,
                                                    signal_relay.get_inherited_signals(), observer.on_notice);
  if (observer.on_launch) observer.on_launch();
  state.command_pid = launch_result.pid;
  state.coverage.add_gap(launch_result.coverage_gap);
  if (!launch_result.is_instrumented) dispatcher.notify_process_start(launch_result.pid, {});

  const int wait_status =
      EventLoop(context, dispatcher, listener, signal_relay, process_tree).run_until_exit();

  dispatcher.finish_analyzers(wait_status);
  if (WIFEXITED(wait_status)) state.outcome.exit_code = WEXITSTATUS(wait_status);
  if (WIFSIGNALED(wait_status)) state.outcome.signal = WTERMSIG(wait_status);
  publisher.emit_deferred_findings();
  state.coverage.add_surviving_processes(process_tree.list_descendants());
  return state.make_report();
}

}  // namespace whofreed::supervise
