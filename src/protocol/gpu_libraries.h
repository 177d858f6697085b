// Recognizes the libraries that implement a GPU API.
#pragma once

#include <string_view>

namespace whofreed::protocol {

// A wheel may bundle the OpenCL loader under a name such as libOpenCL-1a2b3c.so.
constexpr bool is_gpu_driver(std::string_view file_name) {
  return file_name.starts_with("libcuda.so") || file_name.starts_with("libOpenCL");
}

}  // namespace whofreed::protocol
