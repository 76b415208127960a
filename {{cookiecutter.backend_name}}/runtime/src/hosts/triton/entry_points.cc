// What the library exports. Triton calls a finalizer even after its initializer
// failed, when the state is null.
#include "hosts/triton/served_model.h"

namespace triton_pipeline::detail {
namespace {

template <typename T, typename Owner>
T* stateOf(TRITONSERVER_Error* (*getter)(Owner*, void**), Owner* owner)
{
  return static_cast<T*>(get(getter, owner));
}

template <typename T, typename Owner>
void attachState(
    TRITONSERVER_Error* (*setter)(Owner*, void*), Owner* owner,
    std::unique_ptr<T> state)
{
  check(setter(owner, state.get()));
  [[maybe_unused]] const T* nowTritons = state.release();
}

ServedInstance* instanceOf(TRITONBACKEND_ModelInstance* instance)
{
  return stateOf<ServedInstance>(TRITONBACKEND_ModelInstanceState, instance);
}

void describeBackend(TRITONBACKEND_BackendAttribute* attributes)
{
  if (!pipelinesUseCuda()) {
    check(TRITONBACKEND_BackendAttributeAddPreferredInstanceGroup(
        attributes, TRITONSERVER_INSTANCEGROUPKIND_CPU, 1, nullptr, 0));
  }
  if (TRITONBACKEND_BackendAttributeSetParallelModelInstanceLoading !=
      nullptr) {
    check(TRITONBACKEND_BackendAttributeSetParallelModelInstanceLoading(
        attributes, pipelinesLoadInParallel()));
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

TRITONSERVER_Error* TRITONBACKEND_GetBackendAttribute(
    TRITONBACKEND_Backend* /*backend*/,
    TRITONBACKEND_BackendAttribute* attributes)
{
  // Triton would drop an error from here, and leak it.
  logged(guarded([&] { describeBackend(attributes); }), "setting attributes");
  return nullptr;
}

TRITONSERVER_Error* TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model)
{
  return guarded([&] {
    attachState(
        TRITONBACKEND_ModelSetState, model,
        std::make_unique<ServedModel>(model));
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model* model)
{
  return guarded([&] {
    const auto* served = stateOf<ServedModel>(TRITONBACKEND_ModelState, model);
    if (served != nullptr && !served->inUseForEver) {
      delete served;
    }
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(
    TRITONBACKEND_ModelInstance* instance)
{
  return guarded([&] {
    auto* model = stateOf<ServedModel>(
        TRITONBACKEND_ModelState,
        get(TRITONBACKEND_ModelInstanceModel, instance));
    attachState(
        TRITONBACKEND_ModelInstanceSetState, instance,
        std::make_unique<ServedInstance>(instance, *model));
  });
}

TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(
    TRITONBACKEND_ModelInstance* instance)
{
  return guarded([&] {
    if (ServedInstance* served = instanceOf(instance)) {
      served->finalize();
    }
  });
}

// An error from here makes Triton answer and release every request itself, so
// only finding the instance may fail.
TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request** requests,
    std::uint32_t count)
{
  return guarded([&] { instanceOf(instance)->execute(requests, count); });
}

// Triton asks from 25.12 on.
TRITONSERVER_Error* TRITONBACKEND_ModelInstanceReady(
    TRITONBACKEND_ModelInstance* instance)
{
  return guarded([&] { instanceOf(instance)->requireReady(); });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace triton_pipeline::detail
