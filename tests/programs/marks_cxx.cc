// SPDX-License-Identifier: GPL-2.0-or-later
/* Every macro, as C++. With NO_MARKS, the same program without them. */
#include <beeprof/scope.h>
#include <string>

#ifdef NO_MARKS
#define MARKS(...)
#else
#define MARKS(...) __VA_ARGS__
#endif

static int evaluated;

static const char *name()
{
	evaluated++;
	return "named";
}

template <typename T> static void fail(T value)
{
	MARKS(BEE_FUNCTION(); BEE_SCOPE_NAMED(std::string(name()).c_str()));
	throw value;
}

int main(int argc, char **argv)
{
	(void)name;
	(void)argv;
	MARKS(BEE_SCOPE("outer"); BEE_SCOPE_AT(3, "deep"); BEE_SCOPE_FORMAT("%d", argc));
	MARKS(BEE_TAG_INT("a", argc); BEE_TAG_REAL("b", 1); BEE_TAG_TEXT("c", name()));
	MARKS(BEE_INSTANT("d"); BEE_COUNTER("e", 1); BEE_SCOPE_END(BEE_SCOPE_BEGIN("f")));
	MARKS(BEE_FLOW_BEGIN(1); BEE_FLOW_STEP(1); BEE_FLOW_END(1); BEE_REQUEST_BEGIN("g", 1));
	MARKS(BEE_REQUEST_PAUSE(1); BEE_REQUEST_RESUME(1); BEE_REQUEST_END(1));
	MARKS(BEE_HEAP_ALLOC(argv, 1); BEE_HEAP_FREE(argv));
	try {
		fail(argc);
	} catch (int) {
		MARKS(BEE_SCOPE("caught"));
	}
	MARKS(bee_capture_stop());
	return evaluated;
}
