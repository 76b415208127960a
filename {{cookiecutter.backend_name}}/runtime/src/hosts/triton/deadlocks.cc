#include "hosts/triton/deadlocks.h"

#include <algorithm>
#include <list>
#include <map>
#include <memory>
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

// An instance waits for `calls` requests that each need an instance of
// `callee`.
struct Edge {
  const void* model;
  const void* instance;  // null once it waits no more
  const void* callee;
  std::size_t calls = 0;
};

struct Wait {
  std::shared_ptr<Edge> edge;
  bool counts = true;

  void uncount() noexcept
  {
    edge->calls -= std::exchange(counts, false) ? 1 : 0;
  }
};

// Never destroyed: calls may still end as the process exits.
struct WaitGraph {
  std::mutex mutex;
  std::list<WaitingModel> models;
  std::list<std::shared_ptr<Edge>> edges;  // few, however many calls there are
  std::multimap<const void*, Wait> waits;  // by call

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

  void add(
      const void* model, const void* instance, const void* callee,
      const void* call)
  {
    auto edge = std::find_if(edges.begin(), edges.end(), [&](const auto& each) {
      return each->instance == instance && each->callee == callee;
    });
    if (edge == edges.end()) {
      edge = edges.insert(
          edge, std::make_shared<Edge>(Edge{model, instance, callee}));
    }
    waits.emplace(call, Wait{*edge});
    ++(*edge)->calls;
  }

  void remove(const void* call) noexcept
  {
    for (auto [wait, end] = waits.equal_range(call); wait != end;) {
      wait->second.uncount();
      wait = waits.erase(wait);
    }
  }

  bool isWaiting(const WaitingModel& model) const
  {
    return std::any_of(edges.begin(), edges.end(), [&](const auto& each) {
      return each->model == model.key && each->calls > 0;
    });
  }

  std::size_t instancesHeldUp(const WaitingModel& model)
  {
    std::size_t count = 0;
    for (auto edge = edges.begin(); edge != edges.end(); ++edge) {
      const auto holdsUp = [&](const std::shared_ptr<Edge>& each) {
        const bool same =
            each->instance == (*edge)->instance && each->calls > 0;
        const WaitingModel* callee = same ? find(each->callee) : nullptr;
        return callee != nullptr && callee->blocked;
      };
      count += (*edge)->model == model.key && holdsUp(*edge) &&
                       std::none_of(edges.begin(), edge, holdsUp)
                   ? 1
                   : 0;
    }
    return count;
  }

  // Takes all for blocked, then frees each that has an instance which is not.
  void findBlocked()
  {
    for (WaitingModel& model : models) {
      model.blocked = isWaiting(model);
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
  const auto add = [&] {
    if (instance != nullptr) {
      all.add(model, instance, callee->key, call);
    }
    for (auto wait = all.waits.lower_bound(parent);
         wait != all.waits.end() && wait->first == parent; ++wait) {
      if (const Edge& above = *wait->second.edge; above.instance != nullptr) {
        all.add(above.model, above.instance, callee->key, call);
      }
    }
  };
  // The usual callee calls nobody, and needs no search.
  if (callee == nullptr || attempt(add) || !all.isWaiting(*callee) ||
      all.waits.count(call) == 0) {
    return true;
  }
  all.findBlocked();
  if (callee->blocked) {
    all.remove(call);
  }
  return !callee->blocked;
}

void noteDeferred(const void* call)
{
  const std::lock_guard lock(graph().mutex);
  for (auto [wait, end] = graph().waits.equal_range(call); wait != end;
       ++wait) {
    wait->second.uncount();
  }
}

void endWaits(const void* key)
{
  const std::lock_guard lock(graph().mutex);
  graph().remove(key);
  graph().edges.remove_if([key](const std::shared_ptr<Edge>& edge) {
    edge->instance = edge->instance == key ? nullptr : edge->instance;
    return edge->instance == nullptr;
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
