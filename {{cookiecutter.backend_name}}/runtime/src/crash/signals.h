// The process's handler of fatal signals, shared by every copy of the runtime.
#pragma once

namespace triton_pipeline::detail {

// Returns only if the signal is not its own to report.
using SignalClaim = void (*)(int signal);

// Has `claim` asked about each fatal signal, before the handlers that were
// there earlier. Calling it again puts ours back in front.
void claimFatalSignals(SignalClaim claim) noexcept;

[[noreturn]] void dieOf(int signal) noexcept;

}  // namespace triton_pipeline::detail
