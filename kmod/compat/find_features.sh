#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: find_features.sh 'FEATURES.c...' COMPILER FLAG...
# Prints a #define for each TRY_ section that compiles.
set -eu
export LC_ALL=C
sources=$1
shift

compiles() {
	feature=$1
	shift
	"$@" -DMODULE -DKBUILD_MODNAME='"beeprof"' -DKBUILD_BASENAME='"features"' \
		"-DTRY_$feature" -fsyntax-only "$source"
}

# Of a kernel's many warnings, only these two tell of an API. Before gcc 5 the second has no
# switch of its own, so look for its text.
has() {
	said=$(compiles "$@" 2>&1) || return 1
	case $said in
	*"implicit declaration"* | *"incompatible "*"pointer type"*) return 1 ;;
	esac
}

for source in $sources; do
	# If even this fails, every answer would be a wrong "no".
	compiles NOTHING "$@"
	sed -n 's/^#ifdef TRY_\([A-Z0-9_]*\).*/\1/p' "$source" | while read -r feature; do
		if has "$feature" "$@" -Wno-error; then
			echo "#define BEE_HAVE_$feature 1"
		fi
	done
done
