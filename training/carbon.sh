#!/usr/bin/env bash
# Rebuilds the built-in carbon potential and the model of its moduli: bash training/carbon.sh DATA
# DATA holds rg2_moduli.extxyz.gz, carbon24.extxyz.gz, and potentials/ with C_2024_NEP4.txt and nep89.txt.gz.
# A finished stage is not repeated. See README.md.
set -euo pipefail
export OMP_NUM_THREADS=1
data=$1 here=$(dirname "$0")
work=$here/work
mkdir -p "$work"

# A student of the published potentials. Its frames guard against holes, and its own results gave the first PBE frames.
steps=(12000 20000 100000)
student=()
for round in 0 1 2; do
  [ -f "$work/round$round.extxyz" ] ||
    python "$here/distil_carbon.py" "$data"/potentials/{C_2024_NEP4.txt,nep89.txt.gz} "$work/round$round.extxyz" \
      --candidates 60000 --seed $round "${student[@]}"
  [ -f "$work/student$round.txt" ] ||
    lonsdale fit-potential "$work"/round?.extxyz --steps "${steps[round]}" --no-check --out "$work/student$round.txt"
  student=(--student "$work/student$round.txt")
done

[ -f "$work/train.extxyz" ] || python "$here/assemble_carbon.py" "$data" "$work"

# Each stage learns the moduli that the one before it missed.
stage() {
  local from=$work/$1.txt to=$work/$2.txt
  [ -f "$to" ] && return
  python "$here/moduli_frames.py" "$data/rg2_moduli.extxyz.gz" "$from" "$work/moduli.extxyz" --seed "$3"
  lonsdale fit-potential "$work"/{train,moduli}.extxyz --test "$work/test.extxyz" --no-check --seed "$3" --out "$to" "${@:4}"
}
stage student2 small 1 --start "$work/student2.txt" --neurons 96 --steps 20000
# A larger network begins afresh. The small one labels more frames for it, which keep it smooth at first.
[ -f "$work/smoothing.extxyz" ] || python "$here/smoothing_frames.py" "$work"/{round2.extxyz,small.txt,smoothing.extxyz}
stage small large0 2 "$work/smoothing.extxyz" --degree 6 --neurons 112 --angular-cutoff 3.5 --steps 24000
for round in 1 2 3 4; do
  stage large$((round - 1)) large$round $((round + 2)) --start "$work/large$((round - 1)).txt" --steps 18000
done
python "$here/polish_graphite.py" "$work"/{train.extxyz,large4.txt,polished.txt}
cp "$work/polished.txt" "$here/../src/lonsdale/engines/nep/carbon.txt"
python "$here/carbon_moduli.py" "$data/rg2_moduli.extxyz.gz"
