// A Node-API addon that reads a freed block. -DFIXED builds the fixed variant.
#include <node_api.h>
#include <stdlib.h>

static napi_value read_value(napi_env env, napi_callback_info info) {
  int** volatile slot = malloc(sizeof *slot);  // allocated
  static int value = 42;
  *slot = &value;
#ifndef FIXED
  free(slot);  // freed
#endif
  napi_value result = NULL;
  napi_create_int32(env, **slot, &result);  // used
#ifdef FIXED
  free(slot);
#endif
  return result;
}

NAPI_MODULE_INIT() {
  napi_value function = NULL;
  napi_create_function(env, "readValue", NAPI_AUTO_LENGTH, read_value, NULL, &function);
  napi_set_named_property(env, exports, "readValue", function);
  return exports;
}
