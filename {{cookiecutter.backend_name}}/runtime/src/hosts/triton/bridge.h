// Between Triton's C values and ours: errors, handles, memory, parameters.
#pragma once

#include <triton_pipeline/parameters.h>

#include <charconv>
#include <memory>

#include "core/failure.h"
#include "core/text.h"
#include "device/memory.h"
#include "hosts/triton/api.h"

namespace triton_pipeline::detail {

// These take ownership of the error. succeeded() is for calls that may fail in
// the normal course, logged() for those whose failure nobody can be told of.
[[noreturn, gnu::cold]] void throwTritonError(TRITONSERVER_Error* error);
void logTritonError(TRITONSERVER_Error* error, const char* doing) noexcept;

inline bool succeeded(TRITONSERVER_Error* error) noexcept
{
  if (error != nullptr) {
    TRITONSERVER_ErrorDelete(error);
  }
  return error == nullptr;
}

inline bool logged(TRITONSERVER_Error* error, const char* doing) noexcept
{
  if (error != nullptr) {
    logTritonError(error, doing);
  }
  return error == nullptr;
}

inline void check(TRITONSERVER_Error* error)
{
  if (error != nullptr) {
    throwTritonError(error);
  }
}

// Null for no error. The caller owns it.
TRITONSERVER_Error* toTriton(const std::exception_ptr& error) noexcept;

// For whatever Triton calls: no exception may leave it.
template <typename Work>
TRITONSERVER_Error* guarded(Work&& work) noexcept
{
  try {
    work();
    return nullptr;
  } catch (...) {
    return toTriton(std::current_exception());
  }
}

template <auto Delete>
struct DeleteWith {
  template <typename T>
  void operator()(T* handle) const noexcept
  {
    if constexpr (std::is_void_v<decltype(Delete(handle))>) {
      Delete(handle);
    } else {
      logged(Delete(handle), "deleting a handle");
    }
  }
};

template <typename T, auto Delete>
using Handle = std::unique_ptr<T, DeleteWith<Delete>>;

using ErrorHandle = Handle<TRITONSERVER_Error, TRITONSERVER_ErrorDelete>;

using FactoryHandle =
    Handle<TRITONBACKEND_ResponseFactory, TRITONBACKEND_ResponseFactoryDelete>;

inline FactoryHandle factoryOf(TRITONBACKEND_Request* request)
{
  TRITONBACKEND_ResponseFactory* made = nullptr;
  check(TRITONBACKEND_ResponseFactoryNew(&made, request));
  return FactoryHandle(made);
}

// Calls a function of the form `error f(handle, T* value)`.
template <typename T, typename Owner>
T get(TRITONSERVER_Error* (*getter)(Owner*, T*), Owner* owner)
{
  T value{};
  check(getter(owner, &value));
  return value;
}

struct TritonPlace {
  explicit TritonPlace(Place place = {}) noexcept
  {
    if (place.onGpu()) {
      type = TRITONSERVER_MEMORY_GPU;
      id = place.device;
    } else if (place.pinned) {
      type = TRITONSERVER_MEMORY_CPU_PINNED;
    }
  }

  Place place() const noexcept
  {
    return {
        type == TRITONSERVER_MEMORY_GPU ? static_cast<int>(id) : kHost,
        type == TRITONSERVER_MEMORY_CPU_PINNED};
  }

  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  std::int64_t id = 0;
};

Parameter parameterFrom(
    const char* key, TRITONSERVER_ParameterType type, const void* value);

template <typename Owner>
Parameters readParameters(
    Owner* owner, TRITONSERVER_Error* (*count)(Owner*, std::uint32_t*),
    TRITONSERVER_Error* (*read)(
        Owner*, std::uint32_t, const char**, TRITONSERVER_ParameterType*,
        const void**))
{
  Parameters parameters;
  for (std::uint32_t i = 0, all = get(count, owner); i < all; ++i) {
    const char* key = nullptr;
    const void* value = nullptr;
    auto type = TRITONSERVER_PARAMETER_STRING;
    check(read(owner, i, &key, &type, &value));
    parameters.push_back(parameterFrom(key, type, value));
  }
  return parameters;
}

// Responses and requests each have four setters of these shapes.
template <typename Owner>
struct ParameterSetters {
  template <typename T>
  using Setter = TRITONSERVER_Error* (*)(Owner*, const char*, T);

  Setter<const char*> text;
  Setter<std::int64_t> integer;
  Setter<bool> boolean;
  Setter<double> real;  // null before 24.02, where a double goes as text

  // `key` and `value` are the parameter's, as they are to be spelt.
  void set(
      Owner* owner, const char* key, const Parameter& parameter,
      const std::string& value) const
  {
    const Parameter::Kind kind = parameter.kind();
    // Triton's integers are signed, so a larger one goes as text.
    std::int64_t number = 0;
    if (kind == Parameter::Kind::Integer &&
        std::from_chars(value.data(), value.data() + value.size(), number).ec ==
            std::errc()) {
      check(integer(owner, key, number));
    } else if (kind == Parameter::Kind::Bool) {
      check(boolean(owner, key, parameter.as<bool>()));
    } else if (kind == Parameter::Kind::Double && real != nullptr) {
      check(real(owner, key, parameter.as<double>()));
    } else {
      check(text(owner, key, value.c_str()));
    }
  }
};

}  // namespace triton_pipeline::detail
