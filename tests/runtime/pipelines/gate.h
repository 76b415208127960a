// Lets a test hold a pipeline at a known point; gates.py is the other side.
#pragma once

#include <triton_pipeline/pipeline.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace gates {

namespace tp = triton_pipeline;

struct Inputs {
  tp::Input<int, -1> x{"X"};
};
struct Outputs {
  tp::Output<int, -1> y{"Y"};
};

inline void touch(const std::string& path)
{
  if (std::FILE* file = std::fopen(path.c_str(), "w")) {
    std::fclose(file);
  }
}

// False where `stop` ended the wait first.
template <typename Stop>
bool awaitFile(const std::string& path, Stop stop)
{
  for (int tries = 0; tries < 20'000; ++tries) {
    if (access(path.c_str(), F_OK) == 0) {
      return true;
    }
    if (stop()) {
      return false;
    }
    usleep(2000);
  }
  throw tp::Error("nobody made " + path);
}

inline void awaitFile(const std::string& path)
{
  awaitFile(path, [] { return false; });
}

// Makes the file that the parameter `reached` names, and waits for `opened`.
// A cancellation ends the wait too, unless the request has `deaf`.
inline bool pass(const tp::Request& request)
{
  if (!request.hasParameter("reached")) {
    return true;
  }
  const auto reached = request.parameter<std::string>("reached");
  const bool deaf = request.parameter("deaf", false);
  touch(reached);
  const bool opened = awaitFile(request.parameter<std::string>("opened"), [&] {
    return !deaf && request.cancelled();
  });
  if (!opened) {
    touch(reached + ".cancelled");
  }
  return opened;
}

// Throws where the parameter `fail` holds an error code.
inline void failIfAsked(const tp::Request& request)
{
  if (request.hasParameter("fail")) {
    throw tp::Error(
        static_cast<tp::ErrorCode>(request.parameter<int>("fail")), "as asked");
  }
}

}  // namespace gates
