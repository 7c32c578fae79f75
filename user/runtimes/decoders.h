/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The decoders, one for each runtime. */
#ifndef BEE_RUNTIMES_DECODERS_H
#define BEE_RUNTIMES_DECODERS_H

#include "runtimes/runtime.h"

extern const struct bee_runtime_ops bee_hotspot_ops;
extern const struct bee_runtime_ops bee_lua_ops;
extern const struct bee_runtime_ops bee_perl_ops;
extern const struct bee_runtime_ops bee_v8_ops;
extern const struct bee_runtime_ops bee_luajit_ops;

extern const struct bee_runtime_ops bee_python;
extern const struct bee_runtime_ops bee_php;
extern const struct bee_runtime_ops bee_ruby;

#endif
