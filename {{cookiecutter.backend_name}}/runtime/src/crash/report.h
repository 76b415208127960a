// Explains a death in a pipeline's code, and makes sure that it is one: a fatal
// signal, abort(), std::terminate or exit().
#pragma once

#include "core/text.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

// What a process ends with, unless by a signal.
inline constexpr int kFailureStatus = 70;

// In a server, where other code's deaths are left to whoever handled them.
void reportOurCrashes() noexcept;

// In a worker, where every death is ours. Its cause also goes to `lastWords`.
void reportAllCrashes(int lastWords) noexcept;
void allowExit() noexcept;

// Triton and some libraries install their handlers after ours. They do so as
// they start, so this looks often after a load, and in the end once a second.
void keepReporting(std::uint64_t nowInNs) noexcept;

// 'request "7"', or 'a request with no id'.
void addRequestName(FixedText& text, const Exchange& exchange) noexcept;

// "SIGSEGV (a bad memory access, or a stack overflow)"
void addSignalName(FixedText& text, int signal) noexcept;

}  // namespace triton_pipeline::detail
