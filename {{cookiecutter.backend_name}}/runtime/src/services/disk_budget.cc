#include "services/disk_budget.h"

#include <sys/stat.h>

#include "core/failure.h"
#include "core/files.h"

namespace triton_pipeline::detail {
namespace {

constexpr std::chrono::milliseconds kMoment(50);

}  // namespace

DiskBudget::~DiskBudget()
{
  stopping_ = true;
  if (measurer_.joinable()) {
    measurer_.join();
  }
}

void DiskBudget::refresh()
{
  std::unique_lock lock(mutex_);
  if (measuring_ || Clock::now() < freshUntil_) {
    return;
  }
  if (measurer_.joinable()) {
    measurer_.join();
  }
  measurer_ = std::thread([this] { measure(); });
  measuring_ = true;
  if (small_) {
    measured_.wait_for(lock, kMoment, [this] { return !measuring_; });
  }
}

void DiskBudget::measure() noexcept
{
  const Clock::time_point start = Clock::now();
  spent_ = 0;
  attempt([this] {
    const std::uint64_t found = bytesInDumps();
    used_ = found + spent_;
  });
  const std::lock_guard lock(mutex_);
  const Clock::duration took = Clock::now() - start;
  small_ = took < kMoment;
  // Measuring takes at most half a percent of a core, however large the folder.
  freshUntil_ = start + std::chrono::seconds(5) + 200 * took;
  measuring_ = false;
  measured_.notify_all();
}

std::uint64_t DiskBudget::bytesInDumps() const
{
  std::uint64_t total = 0;
  for (const std::string& name : listFolder(folder_)) {
    if (stopping_ || name.compare(0, kDumpPrefix.size(), kDumpPrefix) != 0) {
      continue;
    }
    const std::string dump = concat({folder_, "/", name});
    total += kDiskBlock;
    for (const std::string& file : listFolder(dump)) {
      struct stat status{};
      if (stat(concat({dump, "/", file}).c_str(), &status) == 0) {
        total += static_cast<std::uint64_t>(status.st_size) + kDiskBlock;
      }
    }
  }
  return total;
}

}  // namespace triton_pipeline::detail
