// Preloaded into the server, this notes who in a backend moves tensors and ends
// requests. It also asks each instance whether it is ready, as Triton does from
// 25.12 on and no server that the tests have does.
#include <dlfcn.h>

#include <map>
#include <mutex>

#include "hosts/triton/api.h"
#include "journal.h"

#define REAL(function) \
  reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

using Ready = TRITONSERVER_Error* (*)(TRITONBACKEND_ModelInstance*);

struct Instance {
  std::string model;
  Ready ready;
};

std::recursive_mutex instancesMutex;
std::map<TRITONBACKEND_ModelInstance*, Instance> instances;

void noteCaller(const char* event, const void* caller)
{
  Dl_info library{};
  dladdr(caller, &library);
  journal::note(
      "%s %td", event,
      static_cast<const char*>(caller) -
          static_cast<const char*>(library.dli_fbase));
}

TRITONSERVER_Error* plantedFailure()
{
  return TRITONSERVER_ErrorNew(TRITONSERVER_Error_Code{}, "a planted failure");
}

}  // namespace

extern "C" {

// NVIDIA's collector reads with this one; the runtime never does.
TRITONSERVER_Error* TRITONBACKEND_InputBufferForHostPolicy(
    TRITONBACKEND_Input* input, const char* policy, uint32_t index,
    const void** data, uint64_t* size, TRITONSERVER_MemoryType* type,
    int64_t* device)
{
  noteCaller("read", __builtin_return_address(0));
  TRITONSERVER_Error* error = REAL(TRITONBACKEND_InputBufferForHostPolicy)(
      input, policy, index, data, size, type, device);
  if (journal::takeFailure("read") != 0) {
    *data = nullptr;  // the collector ignores an error from here, but not this
  }
  return error;
}

TRITONSERVER_Error* TRITONBACKEND_OutputBuffer(
    TRITONBACKEND_Output* output, void** data, uint64_t size,
    TRITONSERVER_MemoryType* type, int64_t* device)
{
  noteCaller("write", __builtin_return_address(0));
  return journal::takeFailure("write") != 0
             ? plantedFailure()
             : REAL(TRITONBACKEND_OutputBuffer)(
                   output, data, size, type, device);
}

TRITONSERVER_Error* TRITONBACKEND_ResponseSend(
    TRITONBACKEND_Response* response, uint32_t flags, TRITONSERVER_Error* error)
{
  noteCaller(flags != 0 ? "final" : "send", __builtin_return_address(0));
  return REAL(TRITONBACKEND_ResponseSend)(response, flags, error);
}

TRITONSERVER_Error* TRITONBACKEND_ResponseFactorySendFlags(
    TRITONBACKEND_ResponseFactory* factory, uint32_t flags)
{
  noteCaller("final", __builtin_return_address(0));
  return REAL(TRITONBACKEND_ResponseFactorySendFlags)(factory, flags);
}

TRITONSERVER_Error* TRITONBACKEND_RequestRelease(
    TRITONBACKEND_Request* request, uint32_t flags)
{
  noteCaller("release", __builtin_return_address(0));
  return REAL(TRITONBACKEND_RequestRelease)(request, flags);
}

// Instances are never forgotten, so a test must not ask after an unload.
TRITONSERVER_Error* TRITONBACKEND_ModelInstanceSetState(
    TRITONBACKEND_ModelInstance* instance, void* state)
{
  Dl_info library{};
  dladdr(__builtin_return_address(0), &library);
  void* ready = dlsym(
      dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD),
      "TRITONBACKEND_ModelInstanceReady");
  TRITONBACKEND_Model* model = nullptr;
  const char* name = nullptr;
  TRITONBACKEND_ModelInstanceModel(instance, &model);
  TRITONBACKEND_ModelName(model, &name);
  const std::lock_guard lock(instancesMutex);
  instances[instance] = {name, reinterpret_cast<Ready>(ready)};
  return REAL(TRITONBACKEND_ModelInstanceSetState)(instance, state);
}

// A finalizer starts here. TSan cannot see the server wait for those who ask.
TRITONSERVER_Error* TRITONBACKEND_ModelInstanceState(
    TRITONBACKEND_ModelInstance* instance, void** state)
{
  const std::lock_guard lock(instancesMutex);
  return REAL(TRITONBACKEND_ModelInstanceState)(instance, state);
}

TRITONSERVER_Error* TRITONSERVER_ServerModelIsReady(
    TRITONSERVER_Server* server, const char* model, int64_t version,
    bool* ready)
{
  TRITONSERVER_Error* error =
      REAL(TRITONSERVER_ServerModelIsReady)(server, model, version, ready);
  const std::lock_guard lock(instancesMutex);
  for (const auto& [handle, instance] : instances) {
    if (instance.model != model || instance.ready == nullptr) {
      continue;
    }
    if (TRITONSERVER_Error* reason = instance.ready(handle)) {
      journal::note("unready %s", TRITONSERVER_ErrorMessage(reason));
      TRITONSERVER_ErrorDelete(reason);
      *ready = false;
    }
  }
  return error;
}

}  // extern "C"
