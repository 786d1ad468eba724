#!/usr/bin/env bash
# Rebuilds the model behind `lonsdale predict`: bash training/carbon_moduli.sh rg2_moduli.extxyz.gz
set -euo pipefail
here=$(dirname "$0")
lonsdale train "$1" --target bulk_modulus_GPa shear_modulus_GPa youngs_modulus_GPa --group net \
  --out "$here/work/carbon_moduli.model" --overwrite
cp "$here/work/carbon_moduli.model" "$here/../src/lonsdale/learning/"
