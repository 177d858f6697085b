// A library whose two values of VERSION have incompatible layouts and locking rules.
#pragma once

struct table {
#if VERSION == 2
  long length;
#endif
  int* values;
};

struct table* table_create(void);
struct table* table_get_shared(void);
int table_get_first(const struct table* table);
int table_read_value(const int* value);
int table_visit(int (*callback)(const int*), const int* value);
char* table_copy_name(void);
void table_free_buffer(char* buffer);
void table_lock(void);
void table_wait(void);
