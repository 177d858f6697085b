// Runs the interpreter at argv[1] six times: twice for each load, and at a new address after each unload.
// A second thread, which outlives every load, runs Python code too.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kLoadCount = 3, kRunsPerLoad = 2 };

static void* library;
static pthread_barrier_t barrier;

static void* call_function(const char* name, const void* argument) {
  return ((void* (*)(const void*))dlsym(library, name))(argument);
}

static void run_script(void) {
  call_function("PyRun_SimpleString",
                "import gc\n"
                "def make_rows(): return [[str(i)] for i in range(2000)]\n"
                "rows = make_rows(); gc.collect(); print(len(rows))");
}

static void* run_worker(void* unused) {
  for (int i = 0; i < kLoadCount * kRunsPerLoad; ++i) {
    pthread_barrier_wait(&barrier);
    void* state = call_function("PyGILState_Ensure", NULL);
    run_script();
    call_function("PyGILState_Release", state);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

static void run_interpreter(void) {
  call_function("Py_Initialize", NULL);
  run_script();
  void* state = call_function("PyEval_SaveThread", NULL);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  call_function("PyEval_RestoreThread", state);
  call_function("Py_Finalize", NULL);
}

int main(int argc, char** argv) {
  pthread_t worker;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&worker, NULL, run_worker, NULL);
  for (int i = 0; i < kLoadCount; ++i) {
    library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) return 2;
    for (int j = 0; j < kRunsPerLoad; ++j) run_interpreter();
    Dl_info location;
    dladdr(dlsym(library, "Py_Initialize"), &location);
    dlclose(library);
    if (mmap(location.dli_fbase, 4 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) == MAP_FAILED)
      return 3;
  }
  return pthread_join(worker, NULL);
}
