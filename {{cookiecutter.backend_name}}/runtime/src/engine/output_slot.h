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
  std::uint64_t firstWrite = 0;  // to the open response of a stream
};

class OutputSlot {
 public:
  void attach(OutputBase& member, const Port& port, OutputResources& resources);

  // For OutputBase, from any thread. These throw once the request has ended.
  bool requested() const;
  std::size_t expectedSize() const;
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
  void seal();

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
  Allocation make(bool zeroed);
  bool placeInResponse(std::size_t size);
  void stage(std::size_t size);
  void deliverStrings();

  // These set what is open in shape_.
  void shapeWith(const std::int64_t* open, std::size_t count);
  void shapeHolding(std::size_t elements);
  void shapeLike(const std::int64_t* extents, std::size_t rank);

  std::int64_t* inferNamed();
  std::int64_t extentNamed(char name, const Port** from = nullptr) const;
  std::int64_t settledExtent(char name) const;
  char nameAt(std::size_t d) const noexcept;
  std::size_t flatSize() const;
  void checkAgainstOthers() const;
  std::size_t checkedSize() const;
  std::size_t sizeInUnits(std::size_t unit) const;

  OutputBase* member_ = nullptr;
  const Port* port_ = nullptr;
  OutputResources* resources_ = nullptr;
  State state_ = State::Unwritten;
  Place place_;
  std::size_t unit_ = 0;  // the bytes in an element, as the pipeline has it
  bool inPlace_ = false;

  Shape shape_;  // as Triton wants it. Its fixed dims never change
  std::vector<std::size_t> open_;  // the dims of shape_ that are declared open

  Memory memory_;
  Memory inResponse_;  // a buffer that the pipeline could not be given, if any
  Buffer staging_;
  Buffer bounce_;
  std::vector<char> rows_;
  std::vector<std::string> strings_;
};

[[noreturn]] void throwNoRequest(const std::string& output);

}  // namespace triton_pipeline::detail
