// Holds what one member of an Outputs struct is given, until it is sent.
// output_shape.cc has the part that works out its shape.
#pragma once

#include "engine/input_slot.h"
#include "services/request_group.h"

namespace triton_pipeline::detail {

// What a frame's output slots have in common.
struct OutputResources {
  RequestGroup& requests;
  const std::vector<InputSlot>& inputs;
  const std::vector<OutputSlot>& outputs;
  const Mover& mover;
  const std::atomic<bool>& deferred;
  std::size_t maxBytes;
  bool mayWriteInPlace = false;
  bool timesWrites = false;      // as in a stream
  std::size_t inPlace = 0;       // how many are in the response already
  std::uint64_t firstWrite = 0;  // to the open response
};

class OutputSlot {
 public:
  void attach(
      OutputBase& member, const Port& port,
      OutputResources& resources) noexcept;

  // For OutputBase, from any thread. These throw once the request has ended.
  bool requested() const;
  void omit();
  Allocation allocateWith(
      const std::int64_t* open, std::size_t count, bool zeroed);
  Allocation allocateHolding(std::size_t elements);
  Allocation allocateLike(
      const std::int64_t* extents, std::size_t rank, bool zeroed);
  void makeRoom(std::size_t bytes);
  void appendText(std::string_view text);
  const Device& device() const noexcept { return resources_->mover.device(); }

  // Once the pipeline is done with it: turns appended rows into a tensor.
  void seal()
  {
    if (state_ == State::Appending || state_ == State::Unwritten) {
      sealRows();
    }
  }

  // Why the joined requests cannot share it, or null.
  const char* ambiguity() const noexcept { return ambiguity_; }

  const Port& port() const noexcept { return *port_; }
  bool written() const noexcept { return state_ == State::Written; }
  bool forgotten() const noexcept { return state_ == State::Unwritten; }

  // Puts it in each response that wants it. Complete after Device::wait.
  void deliver();

  // Makes it the value of its implicit state.
  void carry();

  void clear() noexcept;
  void trim() noexcept;

 private:
  enum class State : std::uint8_t { Unwritten, Appending, Written, Omitted };

  void requireOpen() const;
  void beginWriting();
  void beginAppending();
  bool noteAmbiguity(const char* why) noexcept;
  void sealRows();
  Allocation make(std::size_t elements, bool zeroed);
  bool placeInResponse(std::size_t size);
  void stage(std::size_t elements, std::size_t size);
  void endStaging() noexcept;
  [[noreturn]] void throwUnwritable() const;
  void deliverStrings();

  // These set what is open in shape_, and give the number of elements.
  void prepareShape() noexcept;
  std::size_t shapeWith(const std::int64_t* open, std::size_t count);
  std::size_t shapeHolding(std::size_t elements);
  std::size_t shapeLike(const std::int64_t* extents, std::size_t rank);

  std::size_t knownElements();
  std::size_t times(std::size_t elements, std::int64_t extent) const;
  std::size_t inferNamed(std::size_t known, std::int64_t*& unknown);
  std::size_t fillBadly(
      std::size_t elements, std::size_t step, std::int64_t* open);
  std::int64_t extentNamed(char name, const Port** from = nullptr) const;
  std::int64_t settledExtent(char name) const;
  char nameAt(std::size_t d) const noexcept;
  void checkAgainstOthers() const;
  std::size_t checkedSize(std::size_t elements) const;
  [[noreturn]] void throwBadSize() const;

  OutputBase* member_ = nullptr;
  const Port* port_ = nullptr;
  OutputResources* resources_ = nullptr;
  State state_ = State::Unwritten;
  const char* ambiguity_ = nullptr;
  Place place_;
  std::size_t unit_ = 0;  // the bytes in an element, as the pipeline has it
  bool plain_ = false;    // whether it can be written straight into a response
  bool inPlace_ = false;
  bool staged_ = false;  // ever

  Shape shape_;  // as Triton wants it. Its fixed dims never change
  std::size_t fixedElements_ = 1;
  std::uint8_t open_[kMaxRank] =
      {};  // the dims of shape_ that are declared open
  std::size_t openCount_ = 0;
  bool constrained_ =
      false;  // by a name, or by a dim that only the config fixes

  Memory memory_;
  Memory inResponse_;  // a buffer that the pipeline could not be given, if any
  Buffer staging_;
  Buffer bounce_;
  std::vector<char> rows_;
  std::vector<std::string> strings_;
};

[[noreturn]] void throwNoRequest(const std::string& output);

}  // namespace triton_pipeline::detail
