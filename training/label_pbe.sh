#!/usr/bin/env bash
# Adds batches of ten PBE frames to training/pbe until it is stopped: bash training/label_pbe.sh
set -euo pipefail
here=$(dirname "$0")
mkdir -p "$here/work" "$here/pbe"
for seed in $(seq -w 1 999); do
  [ -f "$here/pbe/$seed.extxyz" ] && continue
  python "$here/pbe_frames.py" "$here/work/unlabelled$seed.xyz" --seed $((10#$seed))
  # A frame that fails is named, and the others are kept.
  lonsdale label "$here/work/unlabelled$seed.xyz" --energy dft --workers 1 --overwrite \
    --out "$here/work/labelled$seed.xyz" || [ $? = 1 ]
  cp "$here/work/labelled$seed.xyz" "$here/pbe/$seed.extxyz"
done
