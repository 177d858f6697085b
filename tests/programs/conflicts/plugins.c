// A host and its plugins, which share names on purpose. Each crash is an ordinary bug.
#include <dlfcn.h>
#include <stdlib.h>

#if defined PRODUCER
char* process_buffer(char* buffer) { return malloc(24); }
#elif defined CONSUMER
char* process_buffer(char* buffer) {
  *(volatile char*)0x12345678 = *buffer;
  return buffer;
}
#elif defined WEAK_DEFAULT
[[gnu::weak]] int read_setting(const int* setting) { return 0; }

char* process_buffer(char* buffer) { return buffer + read_setting(NULL); }
#else
int read_setting(const int* setting) { return *setting; }

int main(int argc, char** argv) {
  char* buffer = NULL;
  for (int i = 1; i < argc; ++i)
    buffer = ((char* (*)(char*))dlsym(dlopen(argv[i], RTLD_NOW), "process_buffer"))(buffer);
  free(buffer);
}
#endif
