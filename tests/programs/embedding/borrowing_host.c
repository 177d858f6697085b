// A correct host whose second thread attaches the main thread's state through a function pointer.
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>

static void* run_worker(void* state) {
  ((void (*)(void*))dlsym(RTLD_DEFAULT, "PyEval_RestoreThread"))(state);
  Py_DECREF(PyList_New(3));
  PyEval_SaveThread();
  return NULL;
}

int main(void) {
  Py_Initialize();
  PyRun_SimpleString("rows = [[str(i)] for i in range(100)]");
  pthread_t worker;
  PyThreadState* state = PyEval_SaveThread();
  pthread_create(&worker, NULL, run_worker, state);
  pthread_join(worker, NULL);
  PyEval_RestoreThread(state);
  return Py_FinalizeEx();
}
