"""`new --from-config`: read a config.pbtxt, derive the answers, and keep the rest of it."""
