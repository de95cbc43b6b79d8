/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An oversampled DFT filter bank whose bands lie at half-integer frequencies:
 *
 *   X[k] = sum h[n] x[n] exp(-2 pi j (k + 1/2) n / K),   k = 0 ... K/2 - 1
 *
 * So K real samples give exactly K/2 complex bands, which fill whole vectors, with no real-valued
 * band at either end. One complex FFT of K/2 points computes them all: its first half is the even
 * bands, and its second half the odd ones, conjugated and in reverse. */
#include "echo/bank.h"

#include "echo/windows.h"

enum {
  PAIRS = SI_FLOAT_LANES / 2,
};

void si_echo_bank_place(si_echo_bank *bank, const si_echo_plan *plan, si_arena *arena) {
  size_t transform_size = 0;
  kiss_fft_alloc((int)plan->bands, false, NULL, &transform_size);
  void *transform = si_arena_take(arena, transform_size, 1);
  bank->plan = plan;
  bank->analysis = si_arena_take(arena, plan->window, sizeof(float));
  bank->synthesis = si_arena_take(arena, plan->size, sizeof(float));
  bank->cosine = si_arena_take(arena, plan->bands, sizeof(float));
  bank->sine = si_arena_take(arena, plan->bands, sizeof(float));
  bank->block = si_arena_take(arena, plan->size, sizeof(float));
  bank->in = si_arena_take(arena, plan->bands, sizeof(kiss_fft_cpx));
  bank->out = si_arena_take(arena, plan->bands, sizeof(kiss_fft_cpx));
  if (!arena->base)
    return;

  bank->transform = kiss_fft_alloc((int)plan->bands, false, transform, &transform_size);
  si_echo_design_windows(plan, bank->analysis, bank->synthesis);
  for (unsigned n = 0; n < plan->bands; n++) {
    bank->cosine[n] = (float)cos(M_PI * n / plan->size);
    bank->sine[n] = (float)sin(M_PI * n / plan->size);
  }
}

/* Windows the samples into one block. At these frequencies each further block changes sign. */
static void fold(const si_echo_bank *bank, const float *restrict samples, float *restrict block) {
  const size_t size = bank->plan->size;
  const size_t beyond = bank->plan->window - size;
  const float *window = bank->analysis;
  for (size_t n = 0; n < size; n++)
    block[n] = window[n] * samples[n];
  for (size_t n = 0; n < beyond; n++)
    block[n] -= window[size + n] * samples[size + n];
}

static void pack(const si_echo_bank *bank, const float *restrict block, kiss_fft_cpx *restrict in) {
  const size_t bands = bank->plan->bands;
  for (size_t n = 0; n < bands; n++) {
    in[n].r = block[n] * bank->cosine[n] - block[bands + n] * bank->sine[n];
    in[n].i = -block[n] * bank->sine[n] - block[bands + n] * bank->cosine[n];
  }
}

void si_echo_bank_analyse(const si_echo_bank *bank, const float *samples, si_complexes *spectrum) {
  fold(bank, samples, bank->block);
  pack(bank, bank->block, bank->in);
  kiss_fft(bank->transform, bank->in, bank->out);
  for (size_t v = 0; v < si_echo_vectors(bank->plan); v++) {
    const kiss_fft_cpx *even = bank->out + v * PAIRS;
    const kiss_fft_cpx *odd = bank->out + bank->plan->bands - (v + 1) * PAIRS;
    si_complexes bands = {0};
    SI_UNROLL
    for (int i = 0; i < PAIRS; i++) {
      bands.re[2 * i] = even[i].r;
      bands.im[2 * i] = even[i].i;
      bands.re[2 * i + 1] = odd[PAIRS - 1 - i].r;
      bands.im[2 * i + 1] = -odd[PAIRS - 1 - i].i;
    }
    spectrum[v] = bands;
  }
}

static void unpack(const si_echo_bank *bank, const kiss_fft_cpx *restrict out,
                   float *restrict block) {
  const size_t bands = bank->plan->bands;
  const float scale = 1 / (float)bands;
  for (size_t n = 0; n < bands; n++) {
    block[n] = scale * (out[n].r * bank->cosine[n] + out[n].i * bank->sine[n]);
    block[bands + n] = scale * (out[n].i * bank->cosine[n] - out[n].r * bank->sine[n]);
  }
}

/* The synthesis window covers the newest part of the analysis window, so it wraps in the block. */
static void unfold(const si_echo_bank *bank, const float *restrict block, float *restrict overlap) {
  const size_t size = bank->plan->size;
  const size_t beyond = bank->plan->window - size;
  const size_t within = size - beyond;
  const float *window = bank->synthesis;
  for (size_t n = 0; n < within; n++)
    overlap[n] += window[n] * block[beyond + n];
  for (size_t n = 0; n < beyond; n++)
    overlap[within + n] -= window[within + n] * block[n];
}

void si_echo_bank_synthesise(const si_echo_bank *bank, const si_complexes *spectrum,
                             float *overlap) {
  const si_echo_plan *plan = bank->plan;
  /* Conjugated going in and coming out, which makes the forward transform its own inverse. */
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    kiss_fft_cpx *even = bank->in + v * PAIRS;
    kiss_fft_cpx *odd = bank->in + plan->bands - (v + 1) * PAIRS;
    const si_complexes bands = spectrum[v];
    SI_UNROLL
    for (int i = 0; i < PAIRS; i++) {
      even[i] = (kiss_fft_cpx){bands.re[2 * i], -bands.im[2 * i]};
      odd[PAIRS - 1 - i] = (kiss_fft_cpx){bands.re[2 * i + 1], bands.im[2 * i + 1]};
    }
  }
  kiss_fft(bank->transform, bank->in, bank->out);
  unpack(bank, bank->out, bank->block);
  memmove(overlap, overlap + plan->hop, (plan->size - plan->hop) * sizeof(float));
  memset(overlap + plan->size - plan->hop, 0, plan->hop * sizeof(float));
  unfold(bank, bank->block, overlap);
}
