// SPDX-License-Identifier: MIT
/* Knows each runtime that generates code by its files, and what makes it name that code. */
#include "base/generator.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"

static const struct {
	const char *name;
	const char *files[2]; /* with no "lib" before them, and no version or suffix after */
	const char *remedy;
} generators[BEE_NR_GENERATORS] = {
	[BEE_GENERATOR_UNKNOWN] = { .name = "a runtime",
				    .remedy = "have it write /tmp/perf-PID.map or a jitdump file" },
	[BEE_GENERATOR_NODE] = { .name = "Node",
				 .files = { "node", "nodejs" },
				 .remedy =
					 "JavaScript needs no flag when beeread records Node 18, 20 or 22; "
					 "for WebAssembly, other versions or perf.data, run it with "
					 "--perf-basic-prof" },
	[BEE_GENERATOR_JAVA] = { .name = "the JVM",
				 .files = { "jvm" },
				 .remedy =
					 "Java needs no flag when beeread records HotSpot 8, 11, 17 or 21; "
					 "for later versions or perf.data, run it with "
					 "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
					 "-XX:+DumpPerfMapAtExit" },
	[BEE_GENERATOR_DOTNET] = { .name = ".NET",
				   .files = { "coreclr" },
				   .remedy = "run it with DOTNET_PerfMapEnabled=1" },
	[BEE_GENERATOR_JULIA] = { .name = "Julia",
				  .files = { "julia" },
				  .remedy = "run it with ENABLE_JITPROFILING=1" },
	[BEE_GENERATOR_WASMTIME] = { .name = "Wasmtime",
				     .files = { "wasmtime" },
				     .remedy = "run it with --profile=jitdump" },
	[BEE_GENERATOR_LUAJIT] = { .name = "LuaJIT",
				   .files = { "luajit" },
				   .remedy = "build it with XCFLAGS=-DLUAJIT_USE_PERFTOOLS" },
	[BEE_GENERATOR_ERLANG] = { .name = "Erlang",
				   .files = { "beam" },
				   .remedy = "run it with +JPperf true" },
	[BEE_GENERATOR_POSTGRES] = { .name = "PostgreSQL",
				     .files = { "postgres" },
				     .remedy = "set jit_profiling_support=on" },
	[BEE_GENERATOR_RUBY] = { .name = "Ruby",
				 .files = { "ruby" },
				 .remedy = "from 3.3 on, run it with --yjit-perf" },
	[BEE_GENERATOR_PHP] = { .name = "PHP",
				.files = { "php" },
				.remedy = "set opcache.jit_debug=0x10" },
};

static bool is_named(const char *name, const char *stem)
{
	return stem && strncmp(name, stem, strlen(stem)) == 0 &&
	       !isalpha((unsigned char)name[strlen(stem)]) && name[strlen(stem)] != '_';
}

enum bee_generator bee_generator_of(const char *path)
{
	const char *name = basename(path);

	if (strncmp(name, "lib", 3) == 0)
		name += 3;
	for (enum bee_generator generator = 0; generator < BEE_NR_GENERATORS; generator++)
		for (size_t i = 0; i < BEE_ARRAY_LEN(generators->files); i++)
			if (is_named(name, generators[generator].files[i]))
				return generator;
	return BEE_GENERATOR_UNKNOWN;
}

const char *bee_generator_name(enum bee_generator generator)
{
	return generators[generator].name;
}

const char *bee_generator_remedy(enum bee_generator generator)
{
	return generators[generator].remedy;
}
