// With FIELD_COUNT above 0, a library whose layout depends on it. Otherwise, a program that loads two of
// them. Fingerprints hash the function names and line numbers.
#include <dlfcn.h>

#if FIELD_COUNT > 0
int read_last_field(int* const* fields) { return *fields[FIELD_COUNT - 1]; }

int use_record(void) {
  int value = 0;
  int* fields[FIELD_COUNT] = {[FIELD_COUNT - 1] = &value};
  return read_last_field(fields);
}
#else
int main(int argument_count, char** arguments) {
  dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
  void* library = dlopen(arguments[2], RTLD_NOW);
  return ((int (*)(void))dlsym(library, "use_record"))();
}
#endif
