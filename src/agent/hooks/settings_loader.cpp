#include "agent/hooks/settings_loader.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "agent/base/process.h"
#include "agent/contracts/contract_table.h"
#include "agent/thread/supervisor_client.h"
#include "debug/line_buffer.h"
#include "protocol/environment.h"

// The address of argc on the initial stack.
extern "C" void* __libc_stack_end;

namespace whofreed::agent::hooks {
namespace {

// A function in .preinit_array starts the agent before libc has set `environ`.
char* const* get_environment() {
  if (environ != nullptr) return environ;
  const auto* initial_stack = static_cast<char* const*>(__libc_stack_end);
  return initial_stack + reinterpret_cast<size_t>(initial_stack[0]) + 2;
}

// Some programs overwrite their environment block to change the process title.
std::string_view copy_settings_text(const char* variable_value) {
  static constinit std::array<char, sizeof(protocol::SettingsText) + protocol::kMaxContractsLength> buffer{};
  return {buffer.data(), std::copy_n(variable_value, strnlen(variable_value, buffer.size()), buffer.data())};
}

// The target's stderr may be redirected, and a supervisor may not check versions, so this uses both channels.
void report_version_mismatch() {
  debug::LineBuffer("whofreed: the preloaded agent has protocol version ", protocol::kProtocolVersion,
                    ", which differs from that of the whofreed command, so process ", process.pid,
                    " is not checked. Reinstall whofreed.")
      .write_line(STDERR_FILENO);
  supervisor_client::send_start_notification();
}

}  // namespace

void load_settings() {
  const char* variable_value = protocol::find_variable(get_environment(), protocol::kSettingsVariable);
  if (variable_value == nullptr) return;
  const std::string_view text = copy_settings_text(variable_value);
  const char* contracts_start = std::ranges::find(text, protocol::kTokenSeparator);
  const std::optional<protocol::Settings> settings =
      protocol::decode_settings({text.data(), contracts_start});
  if (!settings) return;
  process.settings = *settings;
  process.is_supervised = true;
  if (settings->protocol_version != protocol::kProtocolVersion) {
    report_version_mismatch();
    process.is_supervised = false;
    return;
  }
  process.settings_text = text;
  process.tag_mask = settings->shield_megabytes != 0 ? 0 : ~uint64_t{0};
  contracts::load_contracts({contracts_start, text.end()});
}

}  // namespace whofreed::agent::hooks
