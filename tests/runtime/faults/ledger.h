// Who owns which of Triton's handles, and which requests are owed an answer.
#pragma once

#include <cstdio>
#include <map>
#include <mutex>

#include "board.h"

class Ledger {
 public:
  // `request` is the one that a response or a factory belongs to.
  void acquire(const void* handle, const void* request = nullptr)
  {
    const auto lock = open();
    handles_[handle] = request;
    publish();
  }

  void dispose(const char* function, const void* handle)
  {
    const auto lock = open();
    require(handles_.erase(handle) == 1, function, "on a handle that is gone");
    publish();
  }

  void arrive(const void* request)
  {
    const auto lock = open();
    answered_[request] = false;
    publish();
  }

  void use(const char* function, const void* request)
  {
    const auto lock = open();
    require(answered_.count(request) == 1, function, "on a released request");
  }

  void send(const char* function, const void* handle, bool last)
  {
    const auto lock = open();
    const auto owner = handles_.find(handle);
    const auto request = owner != handles_.end() ? answered_.find(owner->second)
                                                 : answered_.end();
    const bool owed = request != answered_.end() && !request->second;
    require(owed, function, "after the final response");
    if (owed) {
      request->second = last;
    }
  }

  // `byTriton`: Execute failed or it is rescheduled, so it is still unanswered.
  void release(const char* function, const void* request, bool byTriton)
  {
    const auto lock = open();
    const auto found = answered_.find(request);
    require(found != answered_.end(), function, "on a released request");
    if (found != answered_.end()) {
      require(
          found->second != byTriton, function,
          byTriton ? "failed after answering" : "before the final response");
      answered_.erase(found);
    }
    publish();
  }

 private:
  std::unique_lock<std::mutex> open()
  {
    std::unique_lock lock(mutex_);
    if (epoch_ != board().epoch) {
      epoch_ = board().epoch;
      handles_.clear();
      answered_.clear();
    }
    return lock;
  }

  static void require(bool kept, const char* function, const char* breach)
  {
    if (!kept && board().breach[0] == '\0') {
      std::snprintf(
          board().breach, sizeof(Board::breach), "%s %s", function, breach);
    }
  }

  void publish() const
  {
    board().handles = static_cast<std::int64_t>(handles_.size());
    board().requests = static_cast<std::int64_t>(answered_.size());
  }

  std::mutex mutex_;
  std::int64_t epoch_ = 0;
  std::map<const void*, const void*> handles_;
  std::map<const void*, bool> answered_;
};
