#include "hosts/triton/deadlocks.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "core/commons.h"
#include "core/failure.h"

namespace triton_pipeline::detail {
namespace {

struct WaitingModel {
  const void* key;
  std::string name;
  std::int64_t version;
  std::size_t instances = 0;
  bool blocked = false;
};

struct Wait {
  const void* model;
  const void* instance;
  const void* call;
  const void* callee;
};

// Never destroyed: calls may still end as the process exits.
struct WaitGraph {
  std::mutex mutex;
  std::list<WaitingModel> models;
  std::list<Wait> waits;

  WaitingModel* find(const void* key)
  {
    const auto found = std::find_if(
        models.begin(), models.end(),
        [key](const auto& each) { return each.key == key; });
    return found == models.end() ? nullptr : &*found;
  }

  // Null for another backend's. Version -1 is taken for the newest.
  const WaitingModel* find(std::string_view name, std::int64_t version) const
  {
    const WaitingModel* best = nullptr;
    for (const WaitingModel& each : models) {
      if (each.name == name && (version == -1 || version == each.version) &&
          (best == nullptr || each.version >= best->version)) {
        best = &each;
      }
    }
    return best;
  }

  std::size_t instancesHeldUp(const WaitingModel& model)
  {
    std::size_t count = 0;
    for (auto wait = waits.begin(); wait != waits.end(); ++wait) {
      const auto holdsUp = [&](const Wait& each) {
        const WaitingModel* callee =
            each.instance == wait->instance ? find(each.callee) : nullptr;
        return callee != nullptr && callee->blocked;
      };
      count += wait->model == model.key && holdsUp(*wait) &&
                       std::none_of(waits.begin(), wait, holdsUp)
                   ? 1
                   : 0;
    }
    return count;
  }

  // Takes all for blocked, then frees each that has an instance which is not.
  void findBlocked()
  {
    for (WaitingModel& model : models) {
      model.blocked = std::any_of(
          waits.begin(), waits.end(),
          [&](const Wait& each) { return each.model == model.key; });
    }
    for (bool changed = true; std::exchange(changed, false);) {
      for (WaitingModel& model : models) {
        if (model.blocked && instancesHeldUp(model) < model.instances) {
          model.blocked = false;
          changed = true;
        }
      }
    }
  }
};

WaitGraph& graph()
{
  alignas(WaitGraph) static char storage[sizeof(WaitGraph)];
  static auto* const lasting = new (storage) WaitGraph;
  return *lasting;
}

bool addInstance(const void* model, const char* name, std::int64_t version)
{
  const std::lock_guard lock(graph().mutex);
  return !attempt([&] {
    WaitingModel* known = graph().find(model);
    ++(known != nullptr
           ? *known
           : graph().models.emplace_back(WaitingModel{model, name, version}))
          .instances;
  });
}

void removeInstance(const void* model)
{
  const std::lock_guard lock(graph().mutex);
  --graph().find(model)->instances;
  graph().models.remove_if(
      [](const WaitingModel& each) { return each.instances == 0; });
}

bool beginWait(
    const void* model, const void* instance, const void* parent,
    const void* call, const char* name, std::int64_t version)
{
  WaitGraph& all = graph();
  const std::lock_guard lock(all.mutex);
  const WaitingModel* callee = all.find(name, version);
  std::list<Wait> added;
  const auto add = [&] {
    if (instance != nullptr) {
      added.push_back({model, instance, call, callee->key});
    }
    for (const Wait& each : all.waits) {
      if (each.call == parent) {
        added.push_back({each.model, each.instance, call, callee->key});
      }
    }
  };
  if (callee == nullptr || attempt(add) || added.empty()) {
    return true;
  }
  all.waits.splice(all.waits.end(), added);
  // The usual callee calls nobody, and needs no search.
  if (std::none_of(all.waits.begin(), all.waits.end(), [&](const Wait& each) {
        return each.model == callee->key;
      })) {
    return true;
  }
  all.findBlocked();
  if (callee->blocked) {
    all.waits.remove_if([call](const Wait& each) { return each.call == call; });
  }
  return !callee->blocked;
}

void noteDeferred(const void* call)
{
  const std::lock_guard lock(graph().mutex);
  for (Wait& each : graph().waits) {
    each.callee = each.call == call ? nullptr : each.callee;
  }
}

void endWaits(const void* key)
{
  const std::lock_guard lock(graph().mutex);
  graph().waits.remove_if([key](const Wait& each) {
    return each.call == key || each.instance == key;
  });
}

}  // namespace

const WaitTable& waits() noexcept
{
  static constexpr WaitTable kOwn{
      addInstance, removeInstance, beginWait, noteDeferred, endWaits};
  static const WaitTable& table = common("waits 1", kOwn);
  return table;
}

}  // namespace triton_pipeline::detail
