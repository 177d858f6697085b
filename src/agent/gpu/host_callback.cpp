#include "agent/gpu/host_callback.h"

#include <cstdlib>
#include <tuple>

#include "agent/gpu/record_log.h"

namespace whofreed::agent::gpu {
namespace {

using Callback = void (*)(Word, Word, Word);

struct CallbackContext {
  Callback callback;
  Word user_data;
  Word event;  // the context holds one reference to it
};

void release_context(CallbackContext* context) {
  append_record({.type = GpuRecordType::kReleaseEvent, .handle = context->event});
  std::free(context);
}

template <size_t kDataPosition>
void run_callback(Word first, Word second, Word third) {
  std::array arguments{first, second, third};
  auto* context = reinterpret_cast<CallbackContext*>(arguments[kDataPosition]);
  arguments[kDataPosition] = context->user_data;
  const Callback callback = context->callback;
  append_record(
      {.type = context->event == 0 ? GpuRecordType::kContextComplete : GpuRecordType::kEventComplete,
       .handle = context->event});
  release_context(context);
  std::apply(callback, arguments);
}

constexpr std::array kWrappers{&run_callback<0>, &run_callback<1>, &run_callback<2>};

}  // namespace

Word forward_with_callback(Call call, CallbackSignature signature, Word stream, Word event) {
  Word& callback = call.arguments[signature.callback_index];
  Word& user_data = call.arguments[signature.callback_index + 1];
  auto* context =
      callback == 0 ? nullptr : static_cast<CallbackContext*>(std::malloc(sizeof(CallbackContext)));
  if (context == nullptr) {
    log_unmodeled_ordering(call);
    return call.forward();
  }
  *context = {reinterpret_cast<Callback>(callback), user_data, event};
  // The callback may run before the call returns.
  if (event != 0) {
    call.log({.type = GpuRecordType::kRetainEvent, .handle = event});
  } else if (stream != 0) {
    context->event = reinterpret_cast<Word>(context);
    call.log({.type = GpuRecordType::kCreateEvent, .handle = context->event});
    call.log({.type = GpuRecordType::kRecordEvent, .stream = stream, .handle = context->event});
  }
  callback = reinterpret_cast<Word>(kWrappers[signature.data_position]);
  user_data = reinterpret_cast<Word>(context);
  const Word status = call.forward();
  if (!is_success(status)) release_context(context);
  return status;
}

}  // namespace whofreed::agent::gpu
