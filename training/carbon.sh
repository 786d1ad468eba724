#!/usr/bin/env bash
# Rebuilds the built-in carbon potential: bash training/carbon.sh C_2024_NEP4.txt nep89.txt.gz
# A finished stage is not repeated. See README.md.
set -euo pipefail
export OMP_NUM_THREADS=1
teacher=$1 second=$2 here=$(dirname "$0")
work=$here/work
mkdir -p "$work"

steps=(12000 20000 100000)
student=()
for round in 0 1 2; do
  [ -f "$work/round$round.extxyz" ] ||
    python "$here/distil_carbon.py" "$teacher" "$second" "$work/round$round.extxyz" \
      --candidates 60000 --seed $round "${student[@]}"
  [ -f "$work/student$round.txt" ] ||
    lonsdale fit-potential "$work"/round*.extxyz --steps "${steps[round]}" --out "$work/student$round.txt"
  student=(--student "$work/student$round.txt")
done

# Graphite's stackings differ by a tenth of the usual error, and are learnt only when they weigh far more.
[ -f "$work/stackings.extxyz" ] ||
  python "$here/distil_carbon.py" "$teacher" "$second" "$work/stackings.extxyz" \
    --candidates 0 --anchors 1000 --graphite-weight 40 --seed 3
[ -f "$work/final.txt" ] ||
  lonsdale fit-potential "$work"/*.extxyz --start "$work/student2.txt" --steps 15000 --out "$work/final.txt"
cp "$work/final.txt" "$here/../src/lonsdale/engines/nep/carbon.txt"
