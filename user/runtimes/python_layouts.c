// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the fields of CPython's structures lie, as offsetof() gives them with its own headers. */
#include "runtimes/python.h"

#define NR_VERSIONS 10
#define FIRST_OF_3 BEE_PY(3, 6)

/* clang-format off */
static const uint16_t wide[BEE_PY_NR_FIELDS][NR_VERSIONS] = {
	/*                                2.7   3.6   3.7   3.8   3.9  3.10  3.11  3.12  3.13  3.14 */
	[BEE_PY_THREAD_INTERPRETER] =  {    8,   16,   16,   16,   16,   16,   16,   16,   16,   16 },
	[BEE_PY_THREAD_FRAME] =        {   16,   24,   24,   24,   24,   24,   56,   56,   72,   72 },
	[BEE_PY_THREAD_IDENT] =        {  144,  152,  176,  176,  176,  176,  152,  136,  152,  152 },
	[BEE_PY_THREAD_SERIAL] =       {  144,  152,  272,  256,  256,  256,  240,  224,  224,  224 },
	[BEE_PY_CFRAME_FRAME] =        {    0,    0,    0,    0,    0,    0,    8,    0,    0,    0 },
	[BEE_PY_CFRAME_PREVIOUS] =     {    0,    0,    0,    0,    0,    0,   16,    8,    0,    0 },
	[BEE_PY_FRAME_PREVIOUS] =      {   24,   24,   24,   24,   24,   24,   48,    8,    8,    8 },
	[BEE_PY_FRAME_CODE] =          {   32,   32,   32,   32,   32,   32,   32,    0,    0,    0 },
	[BEE_PY_FRAME_INSTRUCTION] =   {  120,  120,  104,  104,  104,   96,   56,   56,   56,   56 },
	[BEE_PY_FRAME_OWNER] =         {    0,    0,    0,    0,    0,    0,   69,   70,   70,   74 },
	[BEE_PY_FRAME_LOCALS] =        {  376,  376,  360,  360,  360,  352,   72,   72,   72,   80 },
	[BEE_PY_CODE_NAME] =           {   88,  104,  104,  112,  112,  112,  120,  120,  120,  120 },
	[BEE_PY_CODE_QUALIFIED_NAME] = {   88,  104,  104,  112,  112,  112,  128,  128,  128,  128 },
	[BEE_PY_CODE_FILE] =           {   80,   96,   96,  104,  104,  104,  112,  112,  112,  112 },
	[BEE_PY_CODE_FIRST_LINE] =     {   96,   36,   36,   40,   40,   40,   72,   68,   68,   68 },
	[BEE_PY_CODE_LINES] =          {  104,  112,  112,  120,  120,  120,  136,  136,  136,  136 },
	[BEE_PY_CODE_VERSION] =        {    0,    0,    0,    0,    0,    0,    0,   92,   92,   92 },
	[BEE_PY_CODE_BYTECODE] =       {    0,    0,    0,    0,    0,    0,  184,  192,  200,  208 },
	[BEE_PY_GIL] =                 {    0,    0, 1272, 1160,  360,  360,  368,  384,   16,   16 },
	[BEE_PY_ASCII_DATA] =          {    0,   48,   48,   48,   48,   48,   48,   40,   40,   40 },
	[BEE_PY_UNICODE_DATA] =        {    0,   72,   72,   72,   72,   72,   72,   56,   56,   56 },
	[BEE_PY_BYTES_DATA] =          {   36,   32,   32,   32,   32,   32,   32,   32,   32,   32 },
	[BEE_PY_DICT_KEYS] =           {   40,   32,   32,   32,   32,   32,   32,   32,   32,   32 },
	[BEE_PY_TYPE_SHARED_KEYS] =    {    0,    0,    0,    0,    0,    0,  872,  880,  880,  880 },
};

static const uint16_t narrow[BEE_PY_NR_FIELDS][NR_VERSIONS] = {
	/*                                2.7   3.6   3.7   3.8   3.9  3.10  3.11  3.12  3.13  3.14 */
	[BEE_PY_THREAD_INTERPRETER] =  {    4,    8,    8,    8,    8,    8,    8,    8,    8,    8 },
	[BEE_PY_THREAD_FRAME] =        {    8,   12,   12,   12,   12,   12,   40,   40,   52,   52 },
	[BEE_PY_THREAD_IDENT] =        {   80,   84,   96,   96,   96,   96,   88,   80,   92,   92 },
	[BEE_PY_THREAD_SERIAL] =       {   80,   84,  152,  144,  144,  144,  136,  128,  136,  136 },
	[BEE_PY_CFRAME_FRAME] =        {    0,    0,    0,    0,    0,    0,    4,    0,    0,    0 },
	[BEE_PY_CFRAME_PREVIOUS] =     {    0,    0,    0,    0,    0,    0,    8,    4,    0,    0 },
	[BEE_PY_FRAME_PREVIOUS] =      {   12,   12,   12,   12,   12,   12,   24,    4,    4,    4 },
	[BEE_PY_FRAME_CODE] =          {   16,   16,   16,   16,   16,   16,   16,    0,    0,    0 },
	[BEE_PY_FRAME_INSTRUCTION] =   {   60,   60,   52,   52,   52,   52,   28,   28,   28,   28 },
	[BEE_PY_FRAME_OWNER] =         {    0,    0,    0,    0,    0,    0,   37,   38,   38,   38 },
	[BEE_PY_FRAME_LOCALS] =        {  312,  316,  308,  308,  308,  308,   40,   40,   40,   40 },
	[BEE_PY_CODE_NAME] =           {   52,   64,   64,   68,   68,   68,   84,   84,   84,   84 },
	[BEE_PY_CODE_QUALIFIED_NAME] = {   52,   64,   64,   68,   68,   68,   88,   88,   88,   88 },
	[BEE_PY_CODE_FILE] =           {   48,   60,   60,   64,   64,   64,   80,   80,   80,   80 },
	[BEE_PY_CODE_FIRST_LINE] =     {   56,   28,   28,   32,   32,   32,   48,   44,   44,   44 },
	[BEE_PY_CODE_LINES] =          {   60,   68,   68,   72,   72,   72,   92,   92,   92,   92 },
	[BEE_PY_CODE_VERSION] =        {    0,    0,    0,    0,    0,    0,    0,   68,   68,   68 },
	[BEE_PY_CODE_BYTECODE] =       {    0,    0,    0,    0,    0,    0,  116,  124,  124,  128 },
	[BEE_PY_GIL] =                 {    0,    0,  668,  644,  204,  204,  204,  248,    8,    8 },
	[BEE_PY_ASCII_DATA] =          {    0,   24,   24,   24,   24,   24,   24,   20,   20,   20 },
	[BEE_PY_UNICODE_DATA] =        {    0,   36,   36,   36,   36,   36,   36,   28,   28,   28 },
	[BEE_PY_BYTES_DATA] =          {   20,   16,   16,   16,   16,   16,   16,   16,   16,   16 },
	[BEE_PY_DICT_KEYS] =           {   20,   24,   24,   24,   24,   24,   24,   24,   24,   24 },
	[BEE_PY_TYPE_SHARED_KEYS] =    {    0,    0,    0,    0,    0,    0,  436,  440,  440,  440 },
};
/* clang-format on */

bool bee_python_find_layout(unsigned int version, const struct bee_arch *arch,
			    struct bee_python_layout *out)
{
	size_t column = version == BEE_PY(2, 7) ? 0 : version - FIRST_OF_3 + 1;

	/* The narrow table is Arm's, and i386 aligns 64-bit fields differently. */
	if ((version != BEE_PY(2, 7) && version < FIRST_OF_3) || column >= NR_VERSIONS ||
	    arch->abi == BEE_ABI_I386)
		return false;
	*out = (struct bee_python_layout){ .version = version, .word = arch->word_bytes };
	for (size_t field = 0; field < BEE_PY_NR_FIELDS; field++)
		out->at[field] = (arch->word_bytes == 8 ? wide : narrow)[field][column];
	return true;
}
