// Uses an ONNX Runtime tensor after its release, unless it has an argument.
#include <onnxruntime_c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  const OrtApi* api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  const int64_t shape[] = {4};
  OrtAllocator* allocator = NULL;
  OrtValue* tensor = NULL;
  void* data = NULL;
  api->GetAllocatorWithDefaultOptions(&allocator);
  api->CreateTensorAsOrtValue(allocator, shape, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &tensor);
  if (argc == 1) api->ReleaseValue(tensor);  // freed
  api->GetTensorMutableData(tensor, &data);  // used
  return 0;
}
