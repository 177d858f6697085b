#include "agent_fixture.h"

#include <sys/socket.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "agent/base/scoped_descriptor.h"
#include "agent/heap/heap.h"
#include "agent/stacks/stack_depot.h"
#include "agent/thread/runtime.h"
#include "arch/safe_load.h"
#include "arch/signal_frame.h"

namespace whofreed::agent {

uint8_t fake_runtime_context = 0;

namespace {

using protocol::InterceptedFunction;
using protocol::MessageType;

// Records each request and replies with the default action.
class FakeSupervisor {
 public:
  FakeSupervisor() {
    std::to_chars(address_.name.begin(), address_.name.end(), getpid());
    if (bind(socket_.get(), reinterpret_cast<sockaddr*>(&address_), sizeof address_) != 0 ||
        listen(socket_.get(), SOMAXCONN) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot open the fake supervisor's socket");
  }
  ~FakeSupervisor() { shutdown(socket_.get(), SHUT_RDWR); }

  void start_serving() {
    server_ = std::jthread([this] {
      while (serve_connection()) {
      }
    });
  }

  [[nodiscard]] const protocol::SocketAddress& get_address() const { return address_; }

  std::vector<protocol::Message> take_findings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(findings_, {});
  }

 private:
  bool serve_connection() {
    const ScopedDescriptor connection(accept(socket_.get(), nullptr, nullptr));
    if (connection.get() < 0) return false;
    protocol::Message message;
    if (recv(connection.get(), &message, sizeof message, 0) != sizeof message) return true;
    if (message.type != MessageType::kHeapGrowth && message.type != MessageType::kCoverageGap) {
      const std::scoped_lock lock(mutex_);
      findings_.push_back(message);
    }
    const protocol::Reply reply{.is_recorded = true};
    send(connection.get(), &reply, sizeof reply, MSG_NOSIGNAL);
    return true;
  }

  ScopedDescriptor socket_{socket(AF_UNIX, SOCK_SEQPACKET, 0)};
  protocol::SocketAddress address_;
  std::mutex mutex_;
  std::vector<protocol::Message> findings_;
  std::jthread server_;
};

FakeSupervisor& get_supervisor() {
  static FakeSupervisor supervisor;
  return supervisor;
}

thread_local volatile sig_atomic_t has_faulted = 0;

void resume_after_safe_load(int signal_number, siginfo_t* /*info*/, void* context) {
  uint64_t& pc = arch::get_saved_register(*static_cast<ucontext_t*>(context), arch::kProgramCounter);
  if (const uintptr_t fixup_address = arch::find_fixup_address(pc)) {
    pc = fixup_address;
    has_faulted = 1;
  } else {
    std::ignore = signal(signal_number, SIG_DFL);
  }
}

void initialize_layers() {
  struct sigaction action{};
  action.sa_sigaction = resume_after_safe_load;
  action.sa_flags = SA_SIGINFO;
  for (const int signal_number : {SIGSEGV, SIGBUS}) sigaction(signal_number, &action, nullptr);
  get_supervisor().start_serving();
  process.is_supervised = stacks::depot::initialize_index() && map_process_state();
}

}  // namespace

constinit void (*const base::startup_callback)() = initialize_layers;

void AgentTest::SetUp() {
  ASSERT_TRUE(initialize_agent());
  process.settings = {.socket_name = get_supervisor().get_address().name,
                      .supervisor_uid = geteuid(),
                      .max_guard_pages = 100'000,
                      .max_guard_mappings = 10'000,
                      .fill = 1};
  fake_runtime_context = 0;
}

void AgentTest::TearDown() {
  EXPECT_TRUE(process.is_supervised);
  for (const protocol::Message& message : take_findings())
    ADD_FAILURE() << "unexpected message of type " << +std::to_underlying(message.type);
}

std::vector<protocol::Message> AgentTest::take_findings() { return get_supervisor().take_findings(); }

bool is_readable(const void* address) {
  has_faulted = 0;
  arch::safe_load<char>(to_address(address));
  return has_faulted == 0;
}

void* allocate_block(size_t bytes) {
  return heap::allocate(bytes, arch::get_caller(), InterceptedFunction::kMalloc);
}
void* reallocate_block(void* block, size_t bytes) {
  return heap::reallocate(block, bytes, arch::get_caller(), InterceptedFunction::kRealloc);
}
void free_block(void* block) { heap::deallocate(block, arch::get_caller(), InterceptedFunction::kFree); }

uint8_t runtime::get_context() { return fake_runtime_context; }
uintptr_t runtime::get_interpreter_thread_state() { return 0; }
bool runtime::is_finalizer_thread() { return false; }
bool runtime::is_runtime_module(std::string_view) { return false; }
bool runtime::has_interpreter() { return false; }
bool runtime::is_in_eval_loop(uintptr_t) { return false; }
runtime::ManagedLocation runtime::capture_location(ThreadState&) { return {}; }
runtime::ManagedLocation runtime::store_pending_location(ThreadState&, bool) { return {}; }
bool runtime::is_extension_active(ThreadState&, ManagedLocation) { return false; }
bool runtime::has_jit_compiler() { return false; }
bool runtime::is_known_jit_address(uintptr_t) { return false; }
runtime::JitFrame runtime::intern_jit_frame(uintptr_t) { return {}; }
runtime::InterpretedFrameLayout runtime::get_interpreted_frame_layout() { return {}; }
protocol::DepotId runtime::intern_interpreted_frame(uintptr_t, uintptr_t) { return 0; }

}  // namespace whofreed::agent
