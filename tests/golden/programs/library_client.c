// Reads a released handle of the type that argv[1] names. Fingerprints hash the line numbers.
#include <string.h>

char* database_open(void);
void database_close(char* database);
char* cursor_open(void);
void cursor_close_with_flags(char* cursor, int flags);

struct FunctionTable {
  void* reserved;
  char* (*create_session)(void);
  void (*release_session)(char* session);
};

struct ApiBase {
  const struct FunctionTable* (*get_function_table)(int version);
};

const struct ApiBase* get_api_base(void);

int main(int argc, char** argv) {
  const char* type = argv[argc - 1];
  char* handle = NULL;
  if (strcmp(type, "Database") == 0) {
    handle = database_open();
    database_close(handle);
  } else if (strcmp(type, "Cursor") == 0) {
    handle = cursor_open();
    cursor_close_with_flags(handle, 0);
  } else {
    const struct FunctionTable* table = get_api_base()->get_function_table(1);
    handle = table->create_session();
    table->release_session(handle);
  }
  return *handle;
}
