// Reads the agent's settings and contracts from the environment.
#pragma once

namespace whofreed::agent::hooks {

// Sets `process.is_supervised` if the settings are valid. If they have another protocol version, reports that
// to the user and the supervisor instead.
void load_settings();

}  // namespace whofreed::agent::hooks
