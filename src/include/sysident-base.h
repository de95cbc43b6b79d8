/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Errors and instruction sets, shared by all of libsysident. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SYSIDENT_API extern "C" __attribute__((visibility("default")))
#else
#define SYSIDENT_API __attribute__((visibility("default")))
#endif

/* Settings that would need more bytes than this are refused before anything is allocated. */
#define SYSIDENT_MAX_MEMORY ((uint64_t)2 << 30)

typedef enum {
  SYSIDENT_OK,
  SYSIDENT_ERROR_SETTINGS, /* a setting is out of range or contradicts another */
  SYSIDENT_ERROR_LIMIT,    /* the job is larger than a stated limit */
  SYSIDENT_ERROR_MEMORY,   /* an allocation failed */
  SYSIDENT_ERROR_DATA,     /* stored bytes are damaged, or a stream is of no use */
} sysident_status;

/* Filled by a call that fails. Every call accepts NULL in its place. */
typedef struct {
  sysident_status status;
  char message[320]; /* what was found and how to mend it */
} sysident_error;

typedef enum {
  SYSIDENT_ISA_AUTO,     /* the fastest that this processor runs */
  SYSIDENT_ISA_BASELINE, /* SSE2 on x86-64, NEON on AArch64 */
  SYSIDENT_ISA_AVX2,     /* with FMA */
  SYSIDENT_ISA_AVX512,
} sysident_isa;

SYSIDENT_API bool sysident_isa_available(sysident_isa isa);

/* "baseline", "neon", "avx2" or "avx512". SYSIDENT_ISA_AUTO gives the name of the one it picks. */
SYSIDENT_API const char *sysident_isa_name(sysident_isa isa);
