// Stands in for Nsight: NVTX loads what NVTX_INJECTION64_PATH names.
#include "../journal.h"

namespace {

int onPush(const char* name)
{
  journal::note("push_range %s", name);
  return 0;
}

int onPop()
{
  journal::note("pop_range %s", "");
  return 0;
}

struct Callbacks {
  std::size_t size;
  int (*tableOf)(int module, void**** table, unsigned* count);
};

}  // namespace

extern "C" int InitializeInjectionNvtx2(const void* (*exported)(unsigned))
{
  constexpr unsigned kCallbacks = 1;
  constexpr int kCoreModule = 1;
  constexpr int kRangePushA = 9;
  constexpr int kRangePop = 11;
  void*** table = nullptr;
  unsigned count = 0;
  static_cast<const Callbacks*>(exported(kCallbacks))
      ->tableOf(kCoreModule, &table, &count);
  *table[kRangePushA] = reinterpret_cast<void*>(&onPush);
  *table[kRangePop] = reinterpret_cast<void*>(&onPop);
  return 1;
}
