#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: find_features.sh FEATURES.c COMPILER FLAG...
# Prints a #define for each TRY_ section of FEATURES.c that compiles.
set -eu
source=$1
shift

compiles() {
	feature=$1
	shift
	"$@" -DMODULE -DKBUILD_MODNAME='"beeprof"' -DKBUILD_BASENAME='"features"' \
		-Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
		"-DTRY_$feature" -fsyntax-only "$source"
}

# If even this fails, every answer would be a wrong "no".
compiles NOTHING "$@"
sed -n 's/^#ifdef TRY_\([A-Z0-9_]*\).*/\1/p' "$source" | while read -r feature; do
	if compiles "$feature" "$@" 2>/dev/null; then
		echo "#define BEE_HAVE_$feature 1"
	fi
done
