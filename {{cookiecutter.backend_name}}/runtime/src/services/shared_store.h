// Objects that a model's instances share. The instances own them, so each is
// destroyed with the last one that uses it, while its GPU is current.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

namespace triton_pipeline::detail {

class SharedStore {
 public:
  using Object = std::shared_ptr<const void>;

  Object get(
      const void* type, std::string_view name, int scope,
      const std::function<Object()>& make)
  {
    Entry& entry = find(type, name, scope);
    // A lock for each, so that a factory can ask for another shared object.
    const std::lock_guard lock(entry.mutex);
    Object object = entry.object.lock();
    if (!object) {
      object = make();
      entry.object = object;
    }
    return object;
  }

 private:
  struct Entry {
    Entry(const void* ofType, std::string_view named, int inScope)
        : type(ofType), name(named), scope(inScope)
    {
    }

    const void* type;
    std::string name;
    int scope;
    std::mutex mutex;
    std::weak_ptr<const void> object;
  };

  Entry& find(const void* type, std::string_view name, int scope)
  {
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.type == type && entry.scope == scope && entry.name == name) {
        return entry;
      }
    }
    return entries_.emplace_back(type, name, scope);
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace triton_pipeline::detail
