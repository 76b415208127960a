#!/bin/sh
# drain.sh SECONDS COMMAND...: runs a server, and passes SIGTERM on only after that pause.
# Triton refuses new requests from the moment it gets the signal, and a cluster
# goes on sending them until its balancer has noticed that the pod is leaving.
pause=$1
shift
"$@" &
server=$!
trap '{ sleep "$pause" && kill -TERM "$server"; } &' TERM INT

# A signal ends the wait, but not the server.
while :; do
  wait "$server"
  status=$?
  kill -0 "$server" 2>/dev/null || exit "$status"
done
