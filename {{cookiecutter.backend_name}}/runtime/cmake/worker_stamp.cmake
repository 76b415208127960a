# Writes SOURCE, which puts the build id of WORKER in its proxy. At load the proxy refuses a worker
# that has another; see src/hosts/triton/launchers/worker.cc.
file(READ "${WORKER}" start LIMIT 65536 HEX)
if(NOT start MATCHES "1400000003000000474e5500(.*)")
  message(FATAL_ERROR "${WORKER} has no build id; remove any --build-id from the linker's flags.")
endif()
string(SUBSTRING "${CMAKE_MATCH_1}" 0 40 id)
string(REGEX REPLACE "(..)" "\\\\x\\1" id "${id}")
file(WRITE "${SOURCE}" "namespace triton_pipeline::detail {
[[gnu::used]] extern const char kWorkerStamp[] = \"triton_pipeline worker\\0${id}\";
}
")
