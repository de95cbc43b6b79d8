/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What differs between processors: the choice of kernels and the handling of denormals. */
#pragma once

#include "sysident-base.h"

/* Declares the tables that kernel sources define as SI_KERNEL(name), and picks one of them. */
#ifdef __x86_64__
#define SI_DECLARE_KERNELS(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define SI_PICK_KERNELS(name, isa)                                                                 \
  ((isa) == SYSIDENT_ISA_AVX512 ? &name##_avx512                                                   \
   : (isa) == SYSIDENT_ISA_AVX2 ? &name##_avx2                                                     \
                                : &name##_baseline)
#else
#define SI_DECLARE_KERNELS(type, name) extern const type name##_baseline
#define SI_PICK_KERNELS(name, isa) ((void)(isa), &name##_baseline)
#endif

/* Replaces SYSIDENT_ISA_AUTO by its choice, and refuses a set that this processor lacks. */
sysident_status si_isa_resolve(sysident_isa *isa, sysident_error *error);

/* Denormals cost a hundred cycles each, and decaying signals are full of them. Flush them while
 * processing, and hand the result to si_denormals_restore() before returning to the caller. */
uint64_t si_denormals_flush(void);
void si_denormals_restore(uint64_t mode);
