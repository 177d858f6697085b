#include "agent/cpython/type_dealloc_hooks.h"

#include <array>
#include <utility>

#include "agent/cpython/api.h"
#include "agent/cpython/object_recovery.h"

namespace whofreed::agent::cpython {
namespace {

using TypeDeallocator = void (*)(Object);

TypeDeallocator& get_type_slot(uintptr_t type, TypeField field) {
  return *reinterpret_cast<TypeDeallocator*>(get_object_reader().get_field_address(type, field));
}
uintptr_t& get_ob_type(Object object) {
  return *reinterpret_cast<uintptr_t*>(object + interpreter.layout->object.type);
}

// A built-in type whose tp_dealloc is replaced.
struct HookedType {
  const char* name;
  bool has_free_list;
  uintptr_t type = 0;
  TypeDeallocator original_dealloc = nullptr;
  std::array<uint64_t, (kMaxTypeBytes / kWordSize) + 2> shadow_type{};
};

constinit std::array<HookedType, 10> hooked_types{{{"_PyNone_Type", false},
                                                   {"PyBool_Type", false},
                                                   {"_PyNotImplemented_Type", false},
                                                   {"PyEllipsis_Type", false},
                                                   {"PyType_Type", false},
                                                   {"PyList_Type", true},
                                                   {"PyTuple_Type", true},
                                                   {"PyDict_Type", true},
                                                   {"PyFloat_Type", true},
                                                   {"PyLong_Type", true}}};

template <size_t kTypeIndex>
void free_with_original_type(Object object) {
  get_ob_type(object) = hooked_types[kTypeIndex].type;
  get_type_slot(hooked_types[kTypeIndex].type, TypeField::kFree)(object);
}

// A deallocator puts an object on its free list only if the object has exactly the deallocator's type. So
// ob_type points to `shadow_type` during deallocation, and free_with_original_type restores it.
template <size_t kTypeIndex>
void on_type_dealloc(Object object) {
  HookedType& hooked_type = hooked_types[kTypeIndex];
  if (!process.address_map.contains(object)) {
    if (recover_static_object(object)) return;
  } else if (hooked_type.has_free_list && get_ob_type(object) == hooked_type.type) {
    get_ob_type(object) = reinterpret_cast<uintptr_t>(hooked_type.shadow_type.data());
  }
  hooked_type.original_dealloc(object);
}

template <size_t kTypeIndex>
void install_type_hook() {
  HookedType& hooked_type = hooked_types[kTypeIndex];
  // The singletons are immortal from 3.12, and int (the last entry) has no free list before 3.14.
  const unsigned minor = interpreter.layout->minor_version;
  const bool needs_hook = hooked_type.has_free_list
                              ? bypasses_free_lists() && (kTypeIndex + 1 < hooked_types.size() || minor >= 14)
                              : minor < 12;
  hooked_type.type = needs_hook ? find_export(hooked_type.name) : 0;
  if (hooked_type.type == 0 ||
      get_type_slot(hooked_type.type, TypeField::kDealloc) == on_type_dealloc<kTypeIndex>)
    return;
  const auto shadow_type = reinterpret_cast<uintptr_t>(hooked_type.shadow_type.data());
  safe_copy_bytes(reinterpret_cast<char*>(shadow_type), hooked_type.type, sizeof hooked_type.shadow_type);
  get_type_slot(shadow_type, TypeField::kFree) = free_with_original_type<kTypeIndex>;
  hooked_type.original_dealloc =
      std::exchange(get_type_slot(hooked_type.type, TypeField::kDealloc), on_type_dealloc<kTypeIndex>);
}

}  // namespace

// A leaked object from a free list would have the allocation site of an earlier object.
bool bypasses_free_lists() { return process.settings.exact != 0 || process.settings.leaks != 0; }

void install_type_dealloc_hooks() {
  if (interpreter.layout->free_threaded) return;
  []<size_t... kTypeIndices>(std::index_sequence<kTypeIndices...>) {
    (install_type_hook<kTypeIndices>(), ...);
  }(std::make_index_sequence<hooked_types.size()>{});
}

}  // namespace whofreed::agent::cpython
