#include "services/environment.h"

#include <algorithm>

namespace triton_pipeline::detail {

void Environment::keep(const SharedStore::Object& object)
{
  const std::lock_guard lock(mutex_);
  if (std::find(kept_.begin(), kept_.end(), object) == kept_.end()) {
    kept_.push_back(object);
  }
}

}  // namespace triton_pipeline::detail
