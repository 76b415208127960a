// Who waits for whom, among the models of every backend with this runtime. A
// call is refused where all instances of the models that it leads to would be
// waiting for one another.
#pragma once

#include <cstdint>

namespace triton_pipeline::detail {

// `model` is any address that stands for one loaded version of a model, and
// `instance` for one of its instances.
struct WaitTable {
  // False where memory has run out.
  bool (*addInstance)(
      const void* model, const char* name, std::int64_t version);
  void (*removeInstance)(const void* model);

  // A call is known by its request, which its callee gets at the same address.
  // It holds up `instance`, if any, and whoever waits for `parent`. False where
  // waiting would never end.
  bool (*beginWait)(
      const void* model, const void* instance, const void* parent,
      const void* call, const char* callee, std::int64_t version);

  // The call no longer needs an instance of its callee.
  void (*noteDeferred)(const void* call);

  // Of one call, or of all calls of an instance.
  void (*endWaits)(const void* callOrInstance);
};

const WaitTable& waits() noexcept;

}  // namespace triton_pipeline::detail
