// The library that ../settings/*.contract.toml describe, and the native method of DoubleFree.java.
// Fingerprints hash the function names and line numbers.
#include <stdlib.h>

void* database_open(void) { return calloc(1, 8); }
void database_close(void* database) { free(database); }

void* cursor_open(void) { return calloc(1, 8); }
void cursor_close_with_flags(void* cursor, int flags) { free(cursor); }

static void* create_session(void) { return calloc(1, 8); }
static void release_session(void* session) { free(session); }

static const void* const function_table[] = {NULL, create_session, release_session};
static const void* get_function_table(int version) { return function_table; }

static const void* const api_base[] = {get_function_table};
const void* get_api_base(void) { return api_base; }

void Java_DoubleFree_freeTwice(void* environment, void* type) {
  void* block = malloc(24);
  free(block);
  free(block);
}
