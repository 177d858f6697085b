// Identifies live and deallocated Python objects in the target's memory.
#pragma once

#include <optional>
#include <string>

#include "target/heap_reader.h"

namespace whofreed::target {

struct PythonObject {
  uint64_t address = 0;
  std::string type_name;            // tp_name of its type, such as `numpy.ndarray`
  std::string class_name;           // its own tp_name, if the object is a type
  bool has_plain_refcount = false;  // the reference count is the first word of the object
  bool is_type_cleared = false;
};

// Returns the object in `block`, which may follow a pre-header such as the GC header.
std::optional<PythonObject> find_python_object(const HeapReader& heap, const Block& block);

// Returns the object that starts exactly at `address`, which need not be in the heap.
std::optional<PythonObject> read_python_object(const HeapReader& heap, uint64_t address);

// Returns the tp_name of the type of the object at `address`, or "" if there is no object.
std::string read_python_type_name(const HeapReader& heap, uint64_t address);

// Returns whether `word` can be the address of an object or a struct.
bool is_plausible_pointer(uint64_t word);

}  // namespace whofreed::target
