// One native bug per function, selected by argv[1]. Fingerprints hash the function names and line numbers.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE void* allocate_inline(size_t size) { return malloc(size); }

// With its callers, this stack is deeper than the three frames that a fingerprint keeps.
int* allocate_counter(void) { return allocate_inline(sizeof(int)); }

void read_freed_block(void) {
  int* counter = allocate_counter();
  *counter = 0;
  free(counter);
  exit(*counter);
}

void free_block_twice(void) {
  int* counter = allocate_counter();
  free(counter);
  free(counter);
}

void free_interior_pointer(void) {
  char* buffer = malloc(64);
  char* interior_pointer = buffer + 16;
  free(interior_pointer);
}

// A function whose name ends in "free" counts as part of the allocator, so its caller is held responsible.
void wrapped_free(void* block) { free(block); }

void free_stack_address(void) {
  char buffer[32];
  wrapped_free(buffer);
}

void trigger_uninitialized_use(void) {
  int** pointers = (int**)malloc(4 * sizeof(int*));
  exit(*pointers[2]);
}

static pthread_barrier_t barrier;
static pthread_t reader_thread;

void* read_message(void* argument) {
  const char** message = (const char**)argument;
  pthread_barrier_wait(&barrier);
  char first_character;
  // A use after return is detected only while a register still holds the address of the local.
  __asm__ volatile("movq (%1), %%rax; movb (%%rax), %0" : "=r"(first_character) : "b"(message) : "rax");
  return first_character == 0 ? NULL : argument;
}

void start_reader(void) {
  const char* message = "text";
  pthread_create(&reader_thread, NULL, read_message, (void*)&message);
}

void overwrite_stack(void) {
  volatile long words[64];
  for (int i = 0; i < 64; ++i) words[i] = 8;
  pthread_barrier_wait(&barrier);
  pthread_join(reader_thread, NULL);
}

void trigger_use_after_return(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  start_reader();
  overwrite_stack();
}

static pthread_mutex_t first_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_mutex = PTHREAD_MUTEX_INITIALIZER;

void* lock_in_reverse_order(void* argument) {
  pthread_mutex_lock(&second_mutex);
  pthread_barrier_wait(&barrier);
  pthread_mutex_lock(&first_mutex);
  return argument;
}

void trigger_deadlock(void) {
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, lock_in_reverse_order, NULL);
  pthread_mutex_lock(&first_mutex);
  pthread_barrier_wait(&barrier);
  pthread_mutex_lock(&second_mutex);
}

void trigger_hang(void) {
  for (;;) pause();
}

void trigger_out_of_memory(void) {
  if (malloc((size_t)1 << 47) == NULL) abort();
}

static int* null_pointer;

void trigger_crash(void) { *null_pointer = 1; }

ALWAYS_INLINE void store_inline(int* pointer) { *pointer = 1; }

void trigger_inlined_crash(void) { store_inline(null_pointer); }

void trigger_abort(void) { abort(); }

void trigger_anonymous_code_crash(void) {
  const uint8_t ud2_instruction[] = {0x0f, 0x0b};
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, ud2_instruction, sizeof ud2_instruction);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  ((void (*)(void))page)();
}

// Assembly in a section with a fixed address, so that its offset does not depend on the compiler.
__asm__(
    ".pushsection .fixed_address, \"ax\", @progbits\n"
    "store_to_null:\n"
    "  .cfi_startproc\n"
    "  nop\n"
    "  movb $1, 0\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".popsection");
void store_to_null(void);

void trigger_assembly_crash(void) { store_to_null(); }

int main(int argc, char** argv) {
  const char* name = argv[argc - 1];
  if (strcmp(name, "use_after_free") == 0) read_freed_block();
  if (strcmp(name, "double_free") == 0) free_block_twice();
  if (strcmp(name, "invalid_free") == 0) free_interior_pointer();
  if (strcmp(name, "wrapped_invalid_free") == 0) free_stack_address();
  if (strcmp(name, "uninitialized_use") == 0) trigger_uninitialized_use();
  if (strcmp(name, "use_after_return") == 0) trigger_use_after_return();
  if (strcmp(name, "deadlock") == 0) trigger_deadlock();
  if (strcmp(name, "hang") == 0) trigger_hang();
  if (strcmp(name, "out_of_memory") == 0) trigger_out_of_memory();
  if (strcmp(name, "crash") == 0) trigger_crash();
  if (strcmp(name, "inlined_crash") == 0) trigger_inlined_crash();
  if (strcmp(name, "abort") == 0) trigger_abort();
  if (strcmp(name, "anonymous_code_crash") == 0) trigger_anonymous_code_crash();
  if (strcmp(name, "assembly_crash") == 0) trigger_assembly_crash();
}
