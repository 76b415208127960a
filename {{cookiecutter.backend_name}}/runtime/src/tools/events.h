// Runs the events that `dev run` and `dev check` send.
//
// The first socket gets a greeting, with the config. Each event then gets a
// message for each response, and one that is `last`. In an event's header:
//   more        it waits for the next event, to run in one batch with it
//   repeat      it runs so often, and gets the first answer that is not the
//               same as the first run's, if any is not
//   burst_ms    the repeats go on for at least so long
//   most_steps  it is cancelled after so many responses
//   heap        `last` is to say how many bytes are allocated
//
// `meetings`, in `last`, counts the runs so far during which another instance
// began or ended one.
#pragma once

#include "tools/job.h"

namespace triton_pipeline::detail {

// Returns when the other end has closed every socket.
void runEvents(const CommandLine& line, Job job);

}  // namespace triton_pipeline::detail
