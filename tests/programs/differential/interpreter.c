// Runs a script from tests/differential.py. Its output depends on no address, schedule or uninitialized byte.
//
// A script is a list of instructions, `NAME A B C`. `thread`, `fork` and `signal` run the next A instructions
// in another context. Blocks are held in numbered slots, and concurrent threads use different slots.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_INSTRUCTIONS = 4096, MAX_SLOTS = 256, MAX_THREADS = 16, MAX_TRANSFER_BYTES = 4096 };

struct instruction {
  char name[16];
  long a, b, c;
};

struct slot {
  unsigned char* volatile block;  // stays set after a free
  size_t size;
};

static struct instruction instructions[MAX_INSTRUCTIONS];
static struct slot slots[MAX_SLOTS];
static pthread_t threads[MAX_THREADS];
static int thread_count;

// Of everything that the calling thread has observed.
static _Thread_local uint64_t digest;
static _Thread_local const struct instruction* signal_instruction;

static void run_instructions(const struct instruction* first, long count);

static void observe_value(uint64_t value) { digest = (digest ^ value) * 0x100000001b3 + 1; }

static void observe_bytes(const volatile unsigned char* bytes, size_t size) {
  for (size_t i = 0; i < size; i += i < 512 ? 1 : 509) observe_value(bytes[i]);
}

static void observe_result(long result) { observe_value(result < 0 ? -errno : result); }

// Every byte has its high bit set, so no word looks like a pointer.
static void fill_bytes(unsigned char* bytes, size_t size, long seed) {
  memset(bytes, 0x80 | seed, size);
  for (size_t i = 0; i < size && i < 512; ++i) bytes[i] = 0x80 | (seed + i * 7);
}

static void allocate_block(struct slot* slot, size_t size, long method) {
  const size_t alignment = (size_t)16 << (method / 6);
  void* block = NULL;
  if (method % 6 <= 1) block = malloc(size);
  if (method % 6 == 2) block = calloc(size, 1);
  if (method % 6 == 3) block = memalign(alignment, size);
  if (method % 6 == 4) block = aligned_alloc(alignment, size);
  if (method % 6 == 5) observe_value(posix_memalign(&block, alignment, size));
  *slot = (struct slot){block, size};
  observe_value((uintptr_t)block % (method % 6 >= 3 ? alignment : 16));
  observe_value(malloc_usable_size(block) >= size);
  if (method % 6 == 2) observe_bytes(slot->block, size);
  fill_bytes(slot->block, size, size);
}

static void resize_block(struct slot* slot, size_t size) {
  slot->block = realloc(slot->block, size);
  observe_bytes(slot->block, size < slot->size ? size : slot->size);
  fill_bytes(slot->block, slot->size = size, size);
}

// Copies the start of `source` to `destination` through the kernel.
static void transfer_bytes(const struct slot* source, const struct slot* destination, long method) {
  size_t size = source->size < destination->size ? source->size : destination->size;
  if (size > MAX_TRANSFER_BYTES) size = MAX_TRANSFER_BYTES;
  struct iovec output[] = {{source->block, size / 2}, {source->block + size / 2, size - size / 2}};
  struct iovec input = {destination->block, size};
  int pair[2];
  socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair);
  if (method % 4 == 0) observe_result(write(pair[0], source->block, size));
  if (method % 4 == 1) observe_result(writev(pair[0], output, 2));
  if (method % 4 == 2)
    observe_result(sendmsg(pair[0], &(struct msghdr){.msg_iov = output, .msg_iovlen = 2}, 0));
  if (method % 4 == 3) observe_result(syscall(SYS_write, pair[0], source->block, size));
  if (method / 4 == 0) observe_result(read(pair[1], destination->block, size));
  if (method / 4 == 1) observe_result(readv(pair[1], &input, 1));
  if (method / 4 == 2)
    observe_result(recvmsg(pair[1], &(struct msghdr){.msg_iov = &input, .msg_iovlen = 1}, 0));
  if (method / 4 == 3)
    observe_result(syscall(SYS_recvfrom, pair[1], destination->block, size, 0, NULL, NULL));
  close(pair[0]);
  close(pair[1]);
}

static void observe_signal_state(void) {
  sigset_t mask, pending;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  sigpending(&pending);
  observe_value(mask.__val[0]);
  observe_value(pending.__val[0]);
}

static void on_signal(int signal_number) {
  observe_value(signal_number);
  observe_signal_state();
  run_instructions(signal_instruction + 1, signal_instruction->a);
}

// Raises signal B while it is blocked. Method C selects how it is then received.
static void deliver_signal(const struct instruction* instruction) {
  sigset_t set = {}, old_mask, wait_mask;
  sigaddset(&set, instruction->b);
  pthread_sigmask(SIG_BLOCK, &set, &old_mask);
  signal_instruction = instruction;
  raise(instruction->b);
  observe_signal_state();
  wait_mask = old_mask;
  sigdelset(&wait_mask, instruction->b);
  if (instruction->c == 0) pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  if (instruction->c == 1) observe_result(sigsuspend(&wait_mask));
  if (instruction->c == 2) on_signal(sigwaitinfo(&set, NULL));
  pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
}

static void change_mask(int how, int signal_number) {
  sigset_t set = {};
  sigaddset(&set, signal_number);
  pthread_sigmask(how, &set, NULL);
  observe_signal_state();
}

static void* run_thread(void* argument) {
  const struct instruction* instruction = argument;
  observe_signal_state();
  run_instructions(instruction + 1, instruction->a);
  return (void*)digest;
}

static void join_threads(void) {
  for (void* result; thread_count > 0; observe_value((uintptr_t)result))
    pthread_join(threads[--thread_count], &result);
}

static void print_digest(const char* label, long value) {
  dprintf(1, "%s %ld %016lx\n", label, value, digest);
}

static void run_child(const struct instruction* instruction) {
  const pid_t pid = fork();
  if (pid == 0) {
    thread_count = 0;
    run_instructions(instruction + 1, instruction->a);
    print_digest("child", instruction->b);
    instruction->c ? exit(instruction->b) : _exit(instruction->b);
  }
  int status = 0;
  waitpid(pid, &status, 0);
  observe_value(status & ~WCOREFLAG);
}

static void** get_link(const struct slot* slot, long offset) { return (void**)(slot->block + offset); }

static void run_instructions(const struct instruction* first, long count) {
  for (const struct instruction* instruction = first; instruction < first + count; ++instruction) {
    const long a = instruction->a, b = instruction->b, c = instruction->c;
    struct slot* slot = &slots[a % MAX_SLOTS];
#define ON(operation) if (strcmp(instruction->name, #operation) == 0)
    ON(allocate) allocate_block(slot, b, c);
    ON(resize) resize_block(slot, b);
    ON(free) free(slot->block + b);
    ON(read) observe_bytes(slot->block + b, c);
    ON(write) fill_bytes(slot->block + b, c, a);
    // These store a pointer to block C at offset B, compare it and follow it.
    ON(link) * get_link(slot, b) = slots[c].block;
    ON(compare) observe_value(*get_link(slot, b) == slots[c].block);
    ON(follow) observe_bytes(*get_link(slot, b), 1);
    ON(transfer) transfer_bytes(slot, &slots[b], c);
    ON(mask) change_mask(a, b);
    ON(join) join_threads();
    ON(print) print_digest("line", instruction - instructions);
    ON(exit) exit(a);
    ON(signal) deliver_signal(instruction), instruction += a;
    ON(fork) run_child(instruction), instruction += a;
    ON(thread)
    pthread_create(&threads[thread_count++], NULL, run_thread, (void*)instruction), instruction += a;
  }
}

int main(int argc, char** argv) {
  FILE* script = fopen(argv[1], "r");
  struct instruction* end = instructions;
  while (end < instructions + MAX_INSTRUCTIONS &&
         fscanf(script, "%15s %ld %ld %ld", end->name, &end->a, &end->b, &end->c) == 4)
    ++end;
  fclose(script);
  struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGBUS, &action, NULL);
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR2, &action, NULL);
  run_instructions(instructions, end - instructions);
}
