# Has gdb debug the server and its workers together, so that it stops in the pipeline.
set environment TRITON_PIPELINE_FORK 1
set detach-on-fork off
set schedule-multiple on
set breakpoint pending on
set print inferior-events off
set print symbol-loading off

# gdb would stop whenever a child ends, as one does at each load.
break _exit if $_inferior != 1
commands
  silent
  detach
  inferior 1
  continue
end
