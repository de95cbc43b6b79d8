/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "util/isa.h"

#include "util/fail.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

bool sysident_isa_available(sysident_isa isa) {
#ifdef __x86_64__
  if (isa == SYSIDENT_ISA_AVX2)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (isa == SYSIDENT_ISA_AVX512)
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
#endif
  return isa == SYSIDENT_ISA_AUTO || isa == SYSIDENT_ISA_BASELINE;
}

static sysident_isa fastest_isa(void) {
  if (sysident_isa_available(SYSIDENT_ISA_AVX512))
    return SYSIDENT_ISA_AVX512;
  return sysident_isa_available(SYSIDENT_ISA_AVX2) ? SYSIDENT_ISA_AVX2 : SYSIDENT_ISA_BASELINE;
}

const char *sysident_isa_name(sysident_isa isa) {
  switch (isa == SYSIDENT_ISA_AUTO ? fastest_isa() : isa) {
  case SYSIDENT_ISA_AVX512:
    return "avx512";
  case SYSIDENT_ISA_AVX2:
    return "avx2";
  case SYSIDENT_ISA_BASELINE:
#ifdef __aarch64__
    return "neon";
#else
    return "baseline";
#endif
  default:
    return "unknown";
  }
}

sysident_status si_isa_resolve(sysident_isa *isa, sysident_error *error) {
  if (!sysident_isa_available(*isa))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "This processor does not run the instruction set \"%s\". Leave the choice "
                   "automatic, which picks \"%s\".",
                   sysident_isa_name(*isa), sysident_isa_name(SYSIDENT_ISA_AUTO));
  if (*isa == SYSIDENT_ISA_AUTO)
    *isa = fastest_isa();
  return SYSIDENT_OK;
}

#if defined(__x86_64__)

uint64_t si_denormals_flush(void) {
  const unsigned flush_results_and_operands = 0x8040;
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | flush_results_and_operands);
  return mode;
}

void si_denormals_restore(uint64_t mode) {
  _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

uint64_t si_denormals_flush(void) {
  const uint64_t flush_to_zero = 1 << 24;
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  si_denormals_restore(mode | flush_to_zero);
  return mode;
}

void si_denormals_restore(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

uint64_t si_denormals_flush(void) {
  return 0;
}

void si_denormals_restore(uint64_t mode) {
  (void)mode;
}

#endif
