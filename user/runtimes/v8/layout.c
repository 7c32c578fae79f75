// SPDX-License-Identifier: GPL-2.0-or-later
/* Learns a V8's layouts from the constants that it exports for debuggers, and finds its builtins. */
#include <stdio.h>

#include "runtimes/v8/v8.h"
#include "unwind/code.h"

#define GETTER_BYTES 32

/* Of two names, the first that is exported counts. */
static const char *const names[BEE_V8_NR_CONSTANTS][2] = {
	[BEE_V8_MAJOR] = { "_ZN2v88internal7Version6major_E" },
	[BEE_V8_MINOR] = { "_ZN2v88internal7Version6minor_E" },
	[BEE_V8_TAGGED_BYTES] = { "v8dbg_TaggedSize" },
	[BEE_V8_FUNCTION_SHARED] = { "v8dbg_class_JSFunction__shared__SharedFunctionInfo" },
	[BEE_V8_BYTECODE_HEADER] = { "v8dbg_class_BytecodeArray__data__uintptr_t" },
	[BEE_V8_CODE_HEADER] = { "v8dbg_class_InstructionStream__instruction_start__uintptr_t",
				 "v8dbg_class_Code__instruction_start__uintptr_t" },
	[BEE_V8_BYTECODE_REGISTER] = { "v8dbg_InterpreterBytecodeArrayRegister" },
	[BEE_V8_OFFSET_REGISTER] = { "v8dbg_InterpreterBytecodeOffsetRegister" },
	[BEE_V8_BASELINE_KIND] = { "v8dbg_CodeKindBaseline" },
	[BEE_V8_ENTRY_FRAME] = { "v8dbg_frametype_EntryFrame" },
	[BEE_V8_CONSTRUCT_ENTRY_FRAME] = { "v8dbg_frametype_ConstructEntryFrame" },
	[BEE_V8_WASM_FRAME] = { "v8dbg_frametype_WasmFrame" },
	[BEE_V8_FUNCTION_TYPE] = { "v8dbg_type_JSFunction__JS_FUNCTION_TYPE" },
	[BEE_V8_SHARED_TYPE] = { "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" },
	[BEE_V8_SCOPE_TYPE] = { "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE" },
	[BEE_V8_SCRIPT_TYPE] = { "v8dbg_type_Script__SCRIPT_TYPE" },
	[BEE_V8_DEBUG_TYPE] = { "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE" },
	[BEE_V8_BYTECODE_TYPE] = { "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE" },
	[BEE_V8_CODE_TYPE] = { "v8dbg_type_Code__CODE_TYPE" },
	[BEE_V8_INSTRUCTIONS_TYPE] = { "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
				       "v8dbg_type_Code__CODE_TYPE" },
	[BEE_V8_BYTES_TYPE] = { "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE",
				"v8dbg_type_ByteArray__BYTE_ARRAY_TYPE" },
	[BEE_V8_DEOPT_TYPE] = { "v8dbg_type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE",
				"v8dbg_type_FixedArray__FIXED_ARRAY_TYPE" },
	[BEE_V8_FEEDBACK_TYPE] = { "v8dbg_type_FeedbackVector__FEEDBACK_VECTOR_TYPE" },
};

static const struct bee_v8_version versions[] = {
	/* Node 18 */
	{ .major = 10,
	  .minor = 2,
	  .code_data = 16,
	  .code_positions = 24,
	  .code_size = 40,
	  .bytecode_positions = 32,
	  .chunk_flags = 8,
	  .exit_frame = 17720 },
	/* Node 20 */
	{ .major = 11,
	  .minor = 3,
	  .code_data = 16,
	  .code_positions = 24,
	  .code_size = 56,
	  .code_instructions = 32,
	  .bytecode_positions = 32,
	  .chunk_flags = 8,
	  .exit_frame = 384 },
	/* Node 22 */
	{ .major = 12,
	  .minor = 4,
	  .code_data = 8,
	  .code_positions = 16,
	  .code_size = 52,
	  .code_instructions = 32,
	  .bytecode_positions = 24,
	  .chunk_flags = 0,
	  .exit_frame = 272 },
};

bool bee_v8_find_exports(struct bee_v8 *v8, const struct bee_image *image)
{
	struct bee_target *target = v8->target;

	for (size_t i = 0; i < BEE_V8_NR_CONSTANTS; i++) {
		for (size_t j = 0; j < 2 && names[i][j] && !v8->exports[i]; j++)
			v8->exports[i] = bee_image_address(target, image, names[i][j]);
		if (!v8->exports[i] && i <= BEE_V8_MINOR)
			return false;
	}
	v8->builtins_getter = bee_image_address(
		target, image, "_ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv");
	v8->builtins_size_getter = bee_image_address(
		target, image, "_ZN2v88internal7Isolate27CurrentEmbeddedBlobCodeSizeEv");
	bee_image_export(target, image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
			 &v8->bytecode_sizes);
	return true;
}

/* These two give the address of the variable that a function returns, or 0. */
static uint64_t x86_variable(const uint8_t *code, uint64_t start)
{
	static const uint8_t load_from_rip[] = { 0x8b, 0x05 };
	const uint8_t *load = memmem(code, GETTER_BYTES / 2, load_from_rip, sizeof(load_from_rip));
	int32_t distance;

	if (!load)
		return 0;
	load += sizeof(load_from_rip);
	memcpy(&distance, load, sizeof(distance));
	return start + (uint64_t)(load - code) + sizeof(distance) + (uint64_t)(int64_t)distance;
}

static uint64_t arm64_variable(const uint8_t *code, uint64_t start)
{
	uint64_t address = 0;
	uint32_t word;

	for (size_t at = 0; at < GETTER_BYTES; at += sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		if ((word & 0x9f000000) == 0x90000000) /* adrp */
			address = ((start + at) & ~(uint64_t)0xfff) +
				  ((uint64_t)(int64_t)bee_signed_bits(word, 5, 19) << 14) +
				  (bee_bits(word, 29, 2) << 12);
		else if (address && (word & 0xffc00000) == 0x91000000) /* add */
			address += bee_bits(word, 10, 12);
		else if (address && (word & 0xbfc00000) == 0xb9400000) /* ldr */
			return address + (bee_bits(word, 10, 12) << bee_bits(word, 30, 2));
	}
	return 0;
}

/* The builtins have no symbol in a stripped file. They are there once an isolate has been made. */
static enum bee_readiness ask_getter(struct bee_v8 *v8, uint64_t getter, size_t size, uint64_t *out)
{
	uint8_t code[GETTER_BYTES];

	if (!getter)
		return BEE_RUNTIME_UNSUPPORTED;
	if (!bee_peek(v8->target, getter, code, sizeof(code)))
		return BEE_RUNTIME_STARTING;

	uint64_t variable = v8->runtime.arch->machine == EM_X86_64 ? x86_variable(code, getter) :
								     arm64_variable(code, getter);

	if (!variable)
		return BEE_RUNTIME_UNSUPPORTED;
	*out = bee_peek_number(v8->target, variable, size);
	return *out ? BEE_RUNTIME_READY : BEE_RUNTIME_STARTING;
}

static const struct bee_v8_version *find_version(const struct bee_v8 *v8)
{
	const uint32_t *constants = v8->constants;

	for (size_t i = 0; i < BEE_V8_NR_CONSTANTS; i++)
		if (!v8->exports[i])
			return NULL;
	if (v8->runtime.arch->word_bytes != BEE_V8_WORD ||
	    constants[BEE_V8_TAGGED_BYTES] != BEE_V8_WORD)
		return NULL;
	for (size_t i = 0; i < BEE_ARRAY_LEN(versions); i++)
		if (versions[i].major == constants[BEE_V8_MAJOR] &&
		    versions[i].minor == constants[BEE_V8_MINOR])
			return &versions[i];
	return NULL;
}

enum bee_readiness bee_v8_read_layout(struct bee_v8 *v8)
{
	uint32_t *constants = v8->constants;

	for (size_t i = 0; i < BEE_V8_NR_CONSTANTS; i++)
		if (v8->exports[i] &&
		    !bee_peek(v8->target, v8->exports[i], &constants[i], sizeof(*constants)))
			return BEE_RUNTIME_STARTING;
	/* Its data has yet to be mapped. */
	if (!constants[BEE_V8_MAJOR])
		return BEE_RUNTIME_STARTING;
	snprintf(v8->runtime.version, sizeof(v8->runtime.version), "on V8 %u.%u%s",
		 (uint8_t)constants[BEE_V8_MAJOR], (uint8_t)constants[BEE_V8_MINOR],
		 v8->runtime.arch->word_bytes == BEE_V8_WORD ? "" : " for 32 bits");
	if (!(v8->version = find_version(v8)))
		return BEE_RUNTIME_UNSUPPORTED;

	enum bee_readiness found = ask_getter(v8, v8->builtins_getter, BEE_V8_WORD, &v8->builtins);

	if (found != BEE_RUNTIME_READY)
		return found;
	return ask_getter(v8, v8->builtins_size_getter, sizeof(uint32_t), &v8->builtins_size);
}
