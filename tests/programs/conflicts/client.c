// Uses version 2 of the library correctly, except where its caller passes a null pointer.
#include <stdlib.h>

#include "table.h"

static int read_in_callback(const int* value) { return *value; }

int pass_table(void) {
  int value = 42;
  return table_get_first(&(struct table){1, &value});
}

int read_created_table(void) {
  const struct table* table = table_create();
  return table->values[0];
}

int read_shared_table(void) { return table_get_shared()->values[0]; }
int read_value(const int* value) { return table_read_value(value); }
int visit_value(const int* value) { return table_visit(read_in_callback, value); }

void free_buffer(void) { table_free_buffer(malloc(32)); }

void free_names(void) {
  free(table_copy_name());
  free(table_copy_name());
}

void lock_twice(void) {
  table_lock();
  table_lock();
}

void wait_for_table(void) { table_wait(); }
