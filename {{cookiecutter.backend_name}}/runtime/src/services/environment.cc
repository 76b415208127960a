#include "services/environment.h"

#include <algorithm>

#include "services/call_watcher.h"

namespace triton_pipeline::detail {

// A call that ends late may still hold the watcher, but must not own its
// thread.
Environment::~Environment()
{
  if (watcher_) {
    watcher_->stop();
  }
}

const std::shared_ptr<CallWatcher>& Environment::watcher()
{
  const std::lock_guard lock(mutex_);
  if (!watcher_) {
    watcher_ = std::make_shared<CallWatcher>();
  }
  return watcher_;
}

void Environment::keep(const SharedStore::Object& object)
{
  const std::lock_guard lock(mutex_);
  if (std::find(kept_.begin(), kept_.end(), object) == kept_.end()) {
    kept_.push_back(object);
  }
}

}  // namespace triton_pipeline::detail
