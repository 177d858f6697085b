#include "agent/gpu/python_functions.h"

#include <atomic>

#include "agent/gpu/kernel_arguments.h"

namespace whofreed::agent::gpu {
namespace {

namespace api = cpython::api;
using cpython::Object;
using cpython::TypeField;

void replace_function(Word address, const Interceptor& interceptor, protocol::GpuFramework framework) {
  const std::atomic_ref function(*reinterpret_cast<Word*>(address));
  if (!is_interceptor_stub(function)) function = bind_interceptor({&interceptor, function, framework});
}

std::string_view get_type_name(Object object) {
  const auto reader = cpython::get_object_reader();
  return reinterpret_cast<const char*>(reader.get_type_field(reader.get_type(object), TypeField::kName));
}

}  // namespace

Object find_python_object(const char* module, std::initializer_list<const char*> names) {
  const Object modules = api::get_sys_attribute("modules");
  Object object = modules == 0 ? 0 : api::get_dict_item(modules, module);
  for (const char* name : names) {
    if (object == 0) break;
    object = cpython::StrongRef(api::get_attribute(object, name)).get();
    if (object == 0) api::clear_error();
  }
  return object;
}

bool intercept_python_function(Object function, const Interceptor& interceptor,
                               protocol::GpuFramework framework) {
  // The definition comes first in a PyCFunctionObject, and after three pointers in a descriptor. A
  // PyGetSetDef has its getter where a PyMethodDef has its function.
  constexpr size_t kDescriptorDefinitionOffset = 3 * kWordSize;
  if (function == 0) return false;
  const std::string_view type_name = get_type_name(function);
  Word definition_field = function + cpython::interpreter.layout->object.header_size;
  if (type_name == "method_descriptor" || type_name == "getset_descriptor") {
    definition_field += kDescriptorDefinitionOffset;
  } else if (type_name != "builtin_function_or_method" && !type_name.ends_with("cython_function_or_method")) {
    return false;
  }
  const Word definition = arch::safe_load(definition_field);
  if (arch::safe_load(definition + offsetof(cpython::MethodDefinition, function)) == 0) return false;
  replace_function(definition + offsetof(cpython::MethodDefinition, function), interceptor, framework);
  return true;
}

// The deallocator of a class that is written in Python must stay the interpreter's, which compares it.
void intercept_python_destructor(Object type, const Interceptor& interceptor,
                                 protocol::GpuFramework framework) {
  const auto reader = cpython::get_object_reader();
  const bool has_finalizer = reader.get_type_field(type, TypeField::kFinalizer) != 0;
  replace_function(
      reader.get_field_address(type, has_finalizer ? TypeField::kFinalizer : TypeField::kDealloc),
      interceptor, framework);
}

Word to_address(Object object) {
  if (object == 0 || get_type_name(object) != "int") return 0;
  const long value = api::to_long(object);
  if (value == -1) api::clear_error();
  return value < 0 ? 0 : value;
}

Word log_exposed_address(const Call& call) {
  const Word result = call.forward();
  if (const Word address = to_address(result); address != 0 && cuda::may_be_gpu_address(address))
    call.log({.type = GpuRecordType::kExposeAddress, .handle = address});
  return result;
}

}  // namespace whofreed::agent::gpu
