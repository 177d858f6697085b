#define _GNU_SOURCE
#include "table.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

static int values[] = {42};
static const char default_name[] = "table";

#if VERSION == 2
struct table table_defaults = {1, values};
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
#else
struct table table_defaults = {values};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#endif

char* table_cache;

__attribute__((constructor)) static void initialize_library(void) {
  if (getenv("TABLE_USES_CACHE") != NULL) table_cache = malloc(16);
  const char* is_loaded = getenv("TABLE_IS_LOADED");
  if (is_loaded != NULL && strcmp(is_loaded, "yes") == 0) abort();
  if (is_loaded != NULL) setenv("TABLE_IS_LOADED", "yes", 1);
}

__attribute__((destructor)) static void destroy_cache(void) { free(table_cache); }

struct table* table_create(void) {
  struct table* table = calloc(2, sizeof *table);
  table->values = values;
  return table;
}

struct table* table_get_shared(void) {
  static struct table tables[2] = {{.values = values}};
  return tables;
}

int table_get_first(const struct table* table) { return table->values[0]; }
int table_get_default(void) { return table_defaults.values[0]; }
int table_read_value(const int* value) { return *value; }
int table_visit(int (*callback)(const int*), const int* value) { return callback(value) + VERSION; }
const char* table_get_name(void) { return default_name; }

int table_release_name(char* name) {
  if (name != default_name) free(name);
  return 0;
}

// Version 1 expects a header before the block. At -O2 this function has no frame of its own.
void table_free_buffer(char* buffer) { free(VERSION == 1 ? buffer - 8 : buffer); }

// The block has a header in version 1.
char* table_copy_name(void) { return VERSION == 1 ? strdup("-table") + 1 : strdup("table"); }

void table_lock(void) {
  for (int depth = 0; depth < VERSION; ++depth) pthread_mutex_lock(&mutex);
}

void table_wait(void) {
  sem_t semaphore;
  sem_init(&semaphore, 0, VERSION - 1);
  sem_wait(&semaphore);
}
