// One way to lose or to keep memory for each argv[1]. With -DFIXED, nothing is lost.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef FIXED
#define RELEASE(block) free(block)
#else
#define RELEASE(block) ((void)0)
#endif

enum { kRepeatCount = 200 };

struct node {
  struct node* next;
  struct list* owner;
};
struct list {
  struct node* head;
  char name[64];
};

static void lose_blocks(int block_count, size_t size) {
  for (int i = 0; i < block_count; ++i) {
    char* block = malloc(size);  // root of blocks
    block[0] = 1;
    RELEASE(block);
  }
}

static void lose_list(int node_count, int is_cyclic) {
  struct list* list = calloc(1, sizeof *list);  // root of lists
  for (int i = 0; i < node_count; ++i) {
    struct node* node = malloc(sizeof *node);
    *node = (struct node){list->head, is_cyclic ? list : NULL};
    list->head = node;
  }
#ifdef FIXED
  for (struct node* next; list->head != NULL; list->head = next) {
    next = list->head->next;
    free(list->head);
  }
#endif
  RELEASE(list);
}

__attribute__((constructor)) static void initialize(void) {
  for (int i = 0; i < kRepeatCount; ++i) strdup("start-up");
}

static struct __attribute__((packed)) {
  char tag;
  void* block;
} packed_entries[kRepeatCount];
static char* interior_pointers[kRepeatCount];
static uintptr_t tagged_pointers[kRepeatCount];
static double addresses[kRepeatCount];

static void keep_encoded_pointers(void) {
  const size_t reserved_bytes = (size_t)4 << 30;
  void** sparse_table =
      mmap(NULL, reserved_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  static void** large_table;
  large_table = calloc(1 << 22, sizeof(void*));
  for (int i = 0; i < kRepeatCount; ++i) {
    packed_entries[i].block = malloc(24);
    interior_pointers[i] = (char*)malloc(40) + 40;
    tagged_pointers[i] = (uintptr_t)malloc(24) | 0xfffc000000000001;
    addresses[i] = (double)(uintptr_t)malloc(24);
    sparse_table[i * 1000003] = malloc(24);
    large_table[i * 10007] = malloc(24);
  }
}

static pthread_barrier_t barrier;

// The only pointer to the block is in a register.
static void* hold_block_in_register(void* unused) {
  volatile uintptr_t hidden = ~(uintptr_t)malloc(32);
  pthread_barrier_wait(&barrier);
  __asm__ volatile("mov %0, %%r12; not %%r12; 1: mov $34, %%eax; syscall; jmp 1b"  // pause
                   :
                   : "r"(hidden)
                   : "r12", "rax", "rcx", "r11");
  return unused;
}

static void* move_blocks(void* unused) {
  void** table = calloc(kRepeatCount, sizeof *table);
  for (int i = 0; i < kRepeatCount; ++i) table[i] = malloc(16);
  pthread_barrier_wait(&barrier);
  for (size_t round = 0;; ++round) table = realloc(table, (kRepeatCount << (round % 7)) * sizeof *table);
  return unused;
}

static void start_threads(void) {
  enum { kHolderCount = 30 };
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, kHolderCount + 2);
  for (int i = 0; i < kHolderCount; ++i) pthread_create(&thread, NULL, hold_block_in_register, NULL);
  pthread_create(&thread, NULL, move_blocks, NULL);
  pthread_barrier_wait(&barrier);
  usleep(50000);
}

int main(int argument_count, char** arguments) {
  const char* scenario = arguments[argument_count - 1];
  if (strcmp(scenario, "blocks") == 0) lose_blocks(kRepeatCount, 48);
  if (strcmp(scenario, "large") == 0) lose_blocks(8, 2 << 20);
  if (strcmp(scenario, "lists") == 0 || strcmp(scenario, "cycles") == 0) {
    for (int i = 0; i < kRepeatCount; ++i) lose_list(20, strcmp(scenario, "cycles") == 0);
  }
  if (strcmp(scenario, "once") == 0) {
    lose_list(1000, 0);
    lose_list(1000, 1);
  }
  if (strcmp(scenario, "encoded") == 0) keep_encoded_pointers();
  if (strcmp(scenario, "threads") == 0) {
    start_threads();
    lose_blocks(kRepeatCount, 48);
  }
  if (strcmp(scenario, "child") == 0) {
    if (fork() == 0) {
      lose_blocks(kRepeatCount, 48);
      _exit(0);
    }
    wait(NULL);
  }
  if (strcmp(scenario, "service") == 0) {
    lose_blocks(kRepeatCount, 48);
    printf("%d\n", getpid());
    fflush(stdout);
    for (;;) pause();
  }
  if (strcmp(scenario, "unbounded") == 0) {
    for (;;) memset(malloc(4000), 1, 4000);
  }
  return 0;
}
