#include "services/request_keys.h"

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

// Clients choose the keys, and must not fill the memory or the log.
constexpr std::size_t kMostKeys = 32;
constexpr std::size_t kMostKeyBytes = 100;

}  // namespace

void RequestKeys::noteRead(std::string_view key)
{
  key = key.substr(0, kMostKeyBytes);
  const std::lock_guard lock(mutex_);
  if (read_.count(key) != 0) {
    return;
  }
  if (read_.size() < kMostKeys) {
    read_.emplace(key);
  } else {
    noteAllRead();
  }
}

std::string RequestKeys::warningFor(const Parameter& sent)
{
  const auto key = std::string_view(sent.key()).substr(0, kMostKeyBytes);
  const bool isTritons = key.substr(0, 7) == "triton_";
  const std::lock_guard lock(mutex_);
  if (readsAll_ || isTritons || read_.count(key) != 0 ||
      reported_.size() == kMostKeys || !reported_.emplace(key).second) {
    return "";
  }
  std::string known;
  for (const std::string& each : read_) {
    addToList(known, {"\"", each, "\""});
  }
  return concat(
      {"request parameter \"", key,
       "\" was sent, but the pipeline has not read it; so far it reads ",
       known.empty() ? "none" : known,
       reported_.size() == kMostKeys ? ". No more such keys are logged" : ""});
}

}  // namespace triton_pipeline::detail
