#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
#
# usage: libraries.sh FOLDER COMPILER [FLAG...]
# Finds what the reader's libraries offer, by linking against them, since vendors backport.
# Writes found.h and the linker's arguments into FOLDER, or names the packages that are missing.
set -eu
out=$1
shift
log=$out/libraries.log
: >"$log"
: >"$out/found.new"
missing=

# links 'HEADER...' EXPRESSION 'LIBRARY...' COMPILER [FLAG...]
links() {
	for header in $1; do
		echo "#include <$header>"
	done >"$out/probe.c"
	echo "int main(void) { void *volatile used = (void *)($2); return !used; }" >>"$out/probe.c"
	libraries="$3 ${LDLIBS-}"
	shift 3
	echo "$* $out/probe.c $libraries" >>"$log"
	# shellcheck disable=SC2086
	"$@" -w -DHAVE_DECL_BASENAME -o "$out/probe" "$out/probe.c" $libraries >>"$log" 2>&1
}

# lacks WHAT DEBIAN FEDORA ALPINE
lacks() {
	missing="$missing
  $1: install $2 (apt), $3 (dnf) or $4 (apk)"
}

stop_if_lacking() {
	[ -n "$missing" ] || return 0
	echo "beeread cannot be built without$missing" >&2
	echo "The compiler's own messages are in $log." >&2
	exit 1
}

# has NAME, and then the arguments of links
has() {
	name=$1
	shift
	if links "$@"; then value=1; else value=0; fi
	echo "#define BEE_HAS_$name $value" >>"$out/found.new"
	[ $value = 1 ]
}

# For static builds, Red Hat and Alpine have packages of their own.
case " $* " in
*" -static "*) dnf=static apk=static ;;
*) dnf=devel apk=dev ;;
esac

links stdio.h puts '' "$@" ||
	lacks "$1 and its C library" 'gcc libc6-dev' "gcc glibc-$dnf" build-base
stop_if_lacking

libs='-ldw -lelf'
if [ $dnf = static ]; then
	# An archive does not say what it needs, and that differs between builds of elfutils.
	for optional in bz2 zstd; do
		if links stdio.h puts -l$optional "$@"; then libs="$libs -l$optional"; fi
	done
fi
libs="$libs -llzma -lz"

links zlib.h inflate -lz "$@" || lacks zlib zlib1g-dev "zlib-$dnf" "zlib-$apk"
links lzma.h lzma_code -llzma "$@" || lacks liblzma liblzma-dev "xz-$dnf" "xz-$apk"
links gelf.h elf_errmsg -lelf "$@" ||
	lacks libelf libelf-dev elfutils-libelf-devel elfutils-dev
links elfutils/libdw.h dwarf_errmsg -ldw "$@" || lacks libdw libdw-dev elfutils-devel elfutils-dev
demangle_h=libiberty/demangle.h
has LIBIBERTY_FOLDER $demangle_h 0 '' "$@" || demangle_h=demangle.h
links $demangle_h cplus_demangle_v3_callback -liberty "$@" ||
	lacks libiberty libiberty-dev binutils-devel binutils-dev
stop_if_lacking

# Until 0.178, libdw unwinds only with a shared object that it loads for each architecture.
if [ $dnf = static ] && links stdio.h puts -lebl "$@"; then
	lacks "elfutils 0.178 or later, for STATIC=1" "a newer libdw-dev" elfutils-devel elfutils-dev
fi
links gelf.h elf_compress "$libs" "$@" ||
	if links gelf.h 'sizeof(GElf_Chdr)' '' "$@"; then
		lacks "the compressors that libelf uses" libzstd-dev "libzstd-$dnf" "zstd-$apk"
	else
		lacks "elfutils 0.165 or later" "a newer libdw-dev" elfutils-devel elfutils-dev
	fi
stop_if_lacking

if ! links elfutils/libdw.h dwarf_begin_elf "$libs" "$@"; then
	"$@" -c -o "$out/eu_search.o" "$(dirname "$0")/eu_search.c" >>"$log" 2>&1
	libs="$out/eu_search.o $libs"
	links elfutils/libdw.h dwarf_begin_elf "$libs" "$@" ||
		lacks "what libdw uses" 'libbz2-dev libzstd-dev' "bzip2-$dnf" "bzip2-$apk"
fi
stop_if_lacking

# elfutils 0.171 brought DWARF 5 and split DWARF, and binutils 2.34 brought Rust.
has DWARF_5 elfutils/libdw.h dwarf_cu_info "$libs" "$@" ||
	echo "This libdw is old: beeread will read neither DWARF 5 nor split DWARF."
has RUST_DEMANGLER $demangle_h rust_demangle_callback -liberty "$@" ||
	echo "This libiberty is old: beeread will leave Rust's names partly mangled."
# Some builds of ncurses keep terminfo's functions in a library of their own.
for curses in '-lncursesw -ltinfow' '-lncursesw -ltinfo' -lncursesw; do
	if links curses.h set_escdelay "$curses" "$@"; then break; fi
done
if has NCURSES curses.h set_escdelay "$curses" "$@"; then
	libs="$libs $curses"
else
	echo "There is no ncursesw: beeread will lack --top."
fi
# libcurl is loaded at run time, which a static reader cannot do.
if [ $dnf = static ]; then
	echo "#define BEE_HAS_CURL 0" >>"$out/found.new"
elif has CURL 'curl/curl.h dlfcn.h' 'sizeof(&curl_multi_wait) ? dlopen : 0' -ldl "$@"; then
	libs="$libs -ldl"
else
	echo "There is no libcurl: beeread will lack --push."
fi
# A static glibc would load the name services of whatever glibc the machine has, and may crash.
if [ $dnf = static ]; then
	has STATIC_GLIBC nss.h __nss_configure_lookup '' "$@" || true
else
	echo "#define BEE_HAS_STATIC_GLIBC 0" >>"$out/found.new"
fi

rm -f "$out/probe" "$out/probe.c"
echo "$libs -liberty -lm" >"$out/libraries"
mv "$out/found.new" "$out/found.h"
