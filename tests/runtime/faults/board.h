// What the interposer and the tests tell each other, through the file that
// FAULTS_BOARD names. board.py has the same layout.
#pragma once

#include <atomic>
#include <cstdint>

enum class Fault : std::int64_t {
  None,
  Call,
  Allocation,
  Exhaustion,  // that allocation, and every later one
  // These two falsify the ledger, to show that it notices such a runtime.
  Unrecorded,
  RecordedTwice,
};

struct Board {
  std::atomic<Fault> fault;
  std::atomic<std::int64_t> countdown;  // steps that pass before the fault
  std::atomic<std::int64_t> fired;
  std::atomic<std::int64_t> epoch;    // a new one empties the ledger
  std::atomic<std::int64_t> entered;  // entry points that have not returned
  std::atomic<std::int64_t> models;
  std::atomic<std::int64_t> requests;
  std::atomic<std::int64_t> handles;
  std::atomic<std::int64_t> allocations;  // a running thread holds one
  char function[128];  // if set, the only one meant; then the one that failed
  char breach[256];    // the first breach of Triton's rules
};

Board& board() noexcept;
bool allocationFails() noexcept;
