// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists the decoders. */
#include "runtimes/decoders.h"

#include "runtimes/runtimes.h"

const struct bee_runtime_ops *const bee_decoders[] = {
	&bee_hotspot_ops, &bee_v8_ops, &bee_luajit_ops, &bee_python, &bee_lua_ops,
	&bee_perl_ops,	  &bee_php,    &bee_ruby,	NULL,
};
