// As a shared library, exports make_widget. As a program, loads the library argv[1], unloads it and frees its
// block twice. With a second argument it first calls make_widget after the unload.
#include <dlfcn.h>
#include <stdlib.h>

void* make_widget(void) {
  void* volatile widget = malloc(8);
  return widget;
}

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW);
  void* (*make_function)(void) = (void* (*)(void))dlsym(library, "make_widget");
  void* volatile widget = make_function();
  dlclose(library);
  if (argc > 2) make_function();
  free(widget);
  free(widget);
}
