// Preloaded, it stands in for Triton 25.10 and later: it gives that version,
// and ends the server where those would use a request after deleting it.
#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "hosts/triton/api.h"

extern "C" {

TRITONSERVER_Error* TRITONSERVER_ServerMetadata(
    TRITONSERVER_Server* server, TRITONSERVER_Message** metadata)
{
  TRITONSERVER_Message* real = nullptr;
  reinterpret_cast<decltype(&TRITONSERVER_ServerMetadata)>(
      dlsym(RTLD_NEXT, __func__))(server, &real);
  const char* text = nullptr;
  std::size_t size = 0;
  TRITONSERVER_MessageSerializeToJson(real, &text, &size);
  std::string json(text, size);
  TRITONSERVER_MessageDelete(real);
  json.replace(json.find("2.51"), 4, "2.62");
  return TRITONSERVER_MessageNewFromSerializedJson(
      metadata, json.data(), json.size());
}

TRITONSERVER_Error* TRITONBACKEND_RequestRelease(
    TRITONBACKEND_Request* request, uint32_t flags)
{
  bool cancelled = false;
  TRITONBACKEND_RequestIsCancelled(request, &cancelled);
  if (cancelled && flags != TRITONSERVER_REQUEST_RELEASE_ALL) {
    std::_Exit(1);
  }
  return reinterpret_cast<decltype(&TRITONBACKEND_RequestRelease)>(
      dlsym(RTLD_NEXT, __func__))(request, flags);
}

}  // extern "C"
