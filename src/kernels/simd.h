/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The vector types of the instruction set that this file is being compiled for.
 *
 * Every kernel source is compiled once for each set, with SI_ISA as its name. It wraps the names of
 * what it exports in SI_KERNEL(), and isa.h picks among the results at run time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SI_PASTE(a, b) a##_##b
#define SI_JOIN(a, b) SI_PASTE(a, b)
#define SI_KERNEL(name) SI_JOIN(name, SI_ISA)

#if defined(__AVX512F__)
#define SI_VECTOR_BYTES 64
#define SI_REGISTERS 32
#elif defined(__AVX2__)
#define SI_VECTOR_BYTES 32
#define SI_REGISTERS 16
#elif defined(__aarch64__)
#define SI_VECTOR_BYTES 16
#define SI_REGISTERS 32
#else
#define SI_VECTOR_BYTES 16
#define SI_REGISTERS 16
#endif

#define SI_DOUBLE_LANES (SI_VECTOR_BYTES / 8)
#define SI_FLOAT_LANES (SI_VECTOR_BYTES / 4)

/* Aligned as their elements are, so that any array of those may be read through them. */
typedef double si_doubles __attribute__((vector_size(SI_VECTOR_BYTES), aligned(8), may_alias));
typedef float si_floats __attribute__((vector_size(SI_VECTOR_BYTES), aligned(4), may_alias));

/* For vectors of either type: `yes` in the lanes where a comparison holds, and `no` in the rest. */
#define SI_WHERE(mask, yes, no)                                                                    \
  ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

/* For helpers whose loop counts are constants at each call, so that arrays become registers. */
#define SI_INLINE static inline __attribute__((always_inline))
/* For steps that each need all the registers, and are compiled worse when merged. */
#define SI_APART static __attribute__((noinline))
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
/* Instrumented and unrolled, a kernel takes minutes to compile. */
#define SI_UNROLL
#elif !defined(__clang__)
#define SI_UNROLL _Pragma("GCC unroll 32")
#else
/* Clang also looks at those helpers before it inlines them, when their counts are not known yet. */
#pragma clang diagnostic ignored "-Wpass-failed"
#define SI_UNROLL _Pragma("clang loop unroll(full)")
#endif
