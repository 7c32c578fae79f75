# SPDX-License-Identifier: GPL-2.0-or-later
# Reads the output of `beeread --help`, and then fills its options into the man page's template.
function roff(text) {
	gsub(/\\/, "\\\\e", text)
	gsub(/-/, "\\\\-", text)
	return text
}

NR == FNR && /^Examples:$/ { in_options = 0; next }
NR == FNR && /^[A-Z].*:$/ {
	in_options = 1
	options = options ".SS " substr($0, 1, length($0) - 1) "\n"
	next
}
NR == FNR && in_options && /^(  -|      --)/ {
	sub(/^ +/, "")
	match($0, /^(-., )?--[^ ]+( [A-Z][^ ]*)?/)
	options = options ".TP\n.B " roff(substr($0, 1, RLENGTH)) "\n"
	$0 = substr($0, RLENGTH + 1)
}
NR == FNR {
	sub(/^ +/, "")
	if (in_options && $0 != "")
		options = options "\\&" roff($0) "\n"
	next
}
$0 == "@OPTIONS@" { printf ".SH OPTIONS\n%s", options; next }
{ sub(/@VERSION@/, version); print }
