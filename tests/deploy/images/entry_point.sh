#!/bin/sh
# Stands for NVIDIA's entry point, which writes in the image too, and goes on if it cannot.
if ln -sfn lib.real /usr/local/cuda/compat/lib; then
  echo "the entry point wrote its link"
else
  echo "the entry point could not write"
fi
exec "$@"
