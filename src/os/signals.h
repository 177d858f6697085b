// Names and classifies the signals that terminate a process.
#pragma once

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <string>
#include <utility>

namespace whofreed {

// Returns, for example, `SIGSEGV` or `signal 15`.
inline std::string format_signal(int signal_number) {
  using SignalName = std::pair<int, const char*>;
  constexpr std::array<SignalName, 9> kSignalNames{{{SIGSEGV, "SIGSEGV"},
                                                    {SIGBUS, "SIGBUS"},
                                                    {SIGILL, "SIGILL"},
                                                    {SIGFPE, "SIGFPE"},
                                                    {SIGABRT, "SIGABRT"},
                                                    {SIGTRAP, "SIGTRAP"},
                                                    {SIGSYS, "SIGSYS"},
                                                    {SIGQUIT, "SIGQUIT"},
                                                    {SIGSTOP, "SIGSTOP"}}};
  const auto* found = std::ranges::find(kSignalNames, signal_number, &SignalName::first);
  return found == kSignalNames.end() ? std::format("signal {}", signal_number) : found->second;
}

inline bool is_crash_signal(int signal_number) {
  return std::ranges::contains(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS},
                               signal_number);
}

}  // namespace whofreed
