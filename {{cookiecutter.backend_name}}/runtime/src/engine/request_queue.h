// The requests of one batch that wait for their call, or for another.
#pragma once

#include "ports/exchange.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

class RequestQueue {
 public:
  // Before a batch of this size. Nothing else allocates.
  void reserve(std::size_t count);

  void add(Exchange& exchange) noexcept { waiting_.push_back(&exchange); }
  void addRerun(Exchange& exchange) noexcept { reruns_.push_back(&exchange); }
  bool empty() const noexcept { return waiting_.empty() && reruns_.empty(); }

  // The requests of one call: a rerun alone, all for runBatch, or those that
  // can be joined. Valid until the next takeGroup.
  Exchanges takeGroup(const LoadedModel& model) noexcept;
  Exchange& takeOne() noexcept;

 private:
  std::vector<Exchange*> waiting_;
  std::vector<Exchange*> reruns_;
  std::vector<Exchange*> group_;
};

}  // namespace triton_pipeline::detail
