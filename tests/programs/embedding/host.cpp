// Embeds Python, and reads an object after dropping the only reference to it.
#include <dlfcn.h>

#include <cstdio>

namespace {

void* libpython_handle = RTLD_DEFAULT;

// Resolves `name` with dlsym, so that one source serves a static, a shared and a dlopened interpreter.
template <class Result, class... Arguments>
Result call_symbol(const char* name, Arguments... argv) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(libpython_handle, name))(argv...);
}

[[gnu::noinline]] int handle_request(void* module) {
  void* reply =
      call_symbol<void*>("PyObject_CallFunctionObjArgs",
                         call_symbol<void*>("PyObject_GetAttrString", module, "make_reply"), nullptr);
  const volatile char* bytes = call_symbol<char*>("PyBytes_AsString", reply);
  call_symbol<void>("Py_DecRef", reply);  // freed
  return bytes[7];                        // used
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) libpython_handle = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  call_symbol<void>("Py_Initialize");
  std::printf("%d\n", handle_request(call_symbol<void*>("PyImport_ImportModule", "factory")));
  call_symbol<void>("Py_Finalize");
}
