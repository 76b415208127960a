// The library that Triton loads. Every call between the server and the runtime
// passes through it, is recorded, and can be made to fail. CMakeLists.txt
// appends a wrapper around intercept() for each of Triton's functions.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <tuple>
#include <vector>

#include "hosts/triton/api.h"
#include "ledger.h"

#ifndef INFALLIBLE
#define INFALLIBLE ""  // CMakeLists.txt gives the names in infallible.txt
#endif

extern "C" TRITONSERVER_Error* TRITONSERVER_InferenceTraceDelete(
    TRITONSERVER_InferenceTrace*);

Board& board() noexcept
{
  static Board* const shared = [] {
    const char* path = std::getenv("FAULTS_BOARD");
    const int file = open(path != nullptr ? path : "", O_RDWR);
    void* memory = mmap(
        nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) {
      std::perror("FAULTS_BOARD");
      std::abort();
    }
    close(file);
    return static_cast<Board*>(memory);
  }();
  return *shared;
}

bool allocationFails() noexcept
{
  const Fault fault = board().fault;
  if (fault != Fault::Allocation && fault != Fault::Exhaustion) {
    return false;
  }
  const std::int64_t left = board().countdown--;
  const bool fails = fault == Fault::Allocation ? left == 0 : left <= 0;
  board().fired += fails ? 1 : 0;
  return fails;
}

namespace {

using Error = TRITONSERVER_Error;
using Request = TRITONBACKEND_Request;
constexpr TRITONSERVER_Error_Code kInternal{1};

Ledger& ledger()
{
  static auto* const kept = new Ledger;  // threads may outlive statics
  return *kept;
}

bool callFails(const char* function)
{
  if (board().fault != Fault::Call ||
      std::string_view(INFALLIBLE).find(" " + std::string(function) + " ") !=
          std::string_view::npos) {
    return false;
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::string_view only = board().function;
  if ((!only.empty() && only != function) || board().countdown-- != 0) {
    return false;
  }
  std::snprintf(board().function, sizeof(Board::function), "%s", function);
  ++board().fired;
  return true;
}

int timesToRecord(std::string_view function)
{
  const Fault fault = board().fault;
  if (fault < Fault::Unrecorded || function != board().function) {
    return 1;
  }
  return fault == Fault::Unrecorded ? 0 : 2;
}

Error* toRuntime(Error* error)
{
  if (error != nullptr) {
    ledger().acquire(error);
  }
  return error;
}

Error* toServer(Error* error)
{
  if (error != nullptr) {
    ledger().dispose("returning an error", error);
  }
  return error;
}

bool has(std::string_view function, std::string_view part)
{
  return function.find(part) != std::string_view::npos;
}

// These take their handle whatever they return, so a failure comes after them.
bool consumes(std::string_view function)
{
  return has(function, "Delete") || function == "TRITONBACKEND_ResponseSend";
}

// The allocator, series and their families are kept until the server exits.
bool creates(std::string_view function)
{
  const bool kept = has(function, "AllocatorNew") ||
                    has(function, "MetricNew") || has(function, "FamilyNew");
  return (has(function, "New") && !kept) || has(function, "_ModelConfig") ||
         has(function, "ServerMetadata");
}

template <typename T, typename... Arguments>
T argumentOfType([[maybe_unused]] Arguments... arguments)
{
  if constexpr ((std::is_same_v<T, Arguments> + ...) == 1) {
    return std::get<T>(std::tuple(arguments...));
  } else {
    return {};
  }
}

// Before the real call, after which another thread may get the same address.
template <typename First, typename... Rest>
void recordUse(const char* function, First first, Rest... rest)
{
  if (const auto* request = argumentOfType<Request*>(first, rest...)) {
    ledger().use(function, request);
    if (has(function, "RequestRelease")) {
      constexpr std::uint32_t kReschedule = 2;
      ledger().release(
          function, request,
          argumentOfType<std::uint32_t>(first, rest...) == kReschedule);
    }
  }
  if constexpr (std::is_pointer_v<First>) {
    if (has(function, "Send")) {
      const auto flags = argumentOfType<std::uint32_t>(first, rest...);
      ledger().send(
          function, first, (flags & TRITONSERVER_RESPONSE_COMPLETE_FINAL) != 0);
    }
    if (consumes(function)) {
      ledger().dispose(function, first);
    }
  }
}

template <typename T>
void recordCreation(T argument, const Request* request)
{
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<Pointee>) {
    if constexpr (!std::is_const_v<std::remove_pointer_t<Pointee>>) {
      if constexpr (!std::is_function_v<std::remove_pointer_t<Pointee>>) {
        ledger().acquire(*argument, request);
      }
    }
  }
}

// The runtime's callbacks pass errors and responses across too. It has one of
// each kind.
template <typename T>
T watched(T argument)
{
  return argument;
}

auto watched(TRITONSERVER_ResponseAllocatorAllocFn_t callback)
{
  static const auto real = callback;
  return decltype(callback){
      [](auto... arguments) { return toServer(real(arguments...)); }};
}

auto watched(TRITONSERVER_InferenceResponseCompleteFn_t callback)
{
  static const auto real = callback;
  return decltype(callback){[](auto* response, auto... rest) {
    if (response != nullptr) {
      ledger().acquire(response);
    }
    real(response, rest...);
  }};
}

template <typename Result, typename... Arguments>
Result intercept(
    const char* function, Result (*real)(Arguments...), Arguments... arguments)
{
  const auto forward = [&] {
    for (int i = timesToRecord(function); i > 0; --i) {
      recordUse(function, arguments...);
    }
    return real(watched(arguments)...);
  };
  if constexpr (std::is_same_v<Result, TRITONSERVER_Parameter*>) {
    Result made = callFails(function) ? nullptr : forward();
    if (made != nullptr) {
      ledger().acquire(made);
    }
    return made;
  } else if constexpr (!std::is_same_v<Result, Error*>) {
    return forward();
  } else {
    if (has(function, "ErrorNew") || !callFails(function)) {
      Error* error = forward();
      if (error == nullptr && creates(function)) {
        const auto* request = argumentOfType<Request*>(arguments...);
        (recordCreation(arguments, request), ...);
      }
      return toRuntime(error);
    }
    if (consumes(function)) {
      TRITONSERVER_ErrorDelete(forward());
    } else if (has(function, "InferAsync")) {
      // The server disposes of the trace of a request that a scheduler refuses.
      TRITONSERVER_InferenceTraceDelete(
          argumentOfType<TRITONSERVER_InferenceTrace*>(arguments...));
    }
    return toRuntime(TRITONSERVER_ErrorNew(kInternal, "injected failure"));
  }
}

template <typename Function>
struct Parameters;
template <typename Result, typename... Arguments>
struct Parameters<Result(Arguments...)> {
  using Types = std::tuple<Arguments...>;
};
template <typename Function, std::size_t Index>
using ArgumentOf =
    std::tuple_element_t<Index, typename Parameters<Function>::Types>;

// Calls the runtime's entry point of this name.
template <typename... Arguments>
Error* enter(const char* name, Arguments... arguments)
{
  const auto real =
      reinterpret_cast<Error* (*)(Arguments...)>(dlsym(RTLD_NEXT, name));
  ++board().entered;
  Error* error = toServer(real(arguments...));
  --board().entered;
  return error;
}

}  // namespace

extern "C" {

Error* TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model)
{
  ++board().models;
  return enter(__func__, model);
}

Error* TRITONBACKEND_ModelFinalize(TRITONBACKEND_Model* model)
{
  Error* error = enter(__func__, model);
  --board().models;
  return error;
}

Error* TRITONBACKEND_ModelInstanceInitialize(
    TRITONBACKEND_ModelInstance* instance)
{
  return enter(__func__, instance);
}

Error* TRITONBACKEND_ModelInstanceFinalize(
    TRITONBACKEND_ModelInstance* instance)
{
  return enter(__func__, instance);
}

Error* TRITONBACKEND_ModelInstanceExecute(
    TRITONBACKEND_ModelInstance* instance, Request** requests,
    std::uint32_t count)
{
  const std::vector<Request*> given(requests, requests + count);
  for (const Request* request : given) {
    ledger().arrive(request);
  }
  Error* error = enter(__func__, instance, requests, count);
  for (std::size_t i = 0; error != nullptr && i < given.size(); ++i) {
    ledger().release(__func__, given[i], true);
  }
  return error;
}

}  // extern "C"
