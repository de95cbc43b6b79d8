/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Wiener filter for a fitted response, over lag and frequency. A room falls into the noise sooner
 * in some bands than in others, so no one length suits them all.
 *
 * In each short segment of the taps, with N a bin's noise and the sums over a band about the bin,
 *
 *   P = sum (|H|^2 / N - 1) / sum (1 / N)        H <- H P / (P + N)
 *
 * The first sum is lowered by its standard error, which empties most bands of noise alone.
 * The response ends with the last segment in which some band is above the noise beyond chance.
 * Bands near a bin that was disturbed or not heard have no say in that, as it leaks into them. */
#pragma once

#include "signal/transform.h"

typedef struct {
  double variance;         /* with what leaks in */
  double precision, ratio; /* 1 / N and |H|^2 / N */
  bool disturbed;
} si_denoiser_bin;

typedef struct {
  size_t taps, hop;
  si_transform transform;
  float complex *spectrum; /* [bin] */
  double *variance;        /* [bin]: of the whole response's complex gain */
  size_t *heard;           /* [bin]: the lags that the recording surely holds */
  si_denoiser_bin *bins;
} si_denoiser;

/* A factor on the variance at a lag, in one of the denoiser's bins. */
typedef struct {
  double (*at)(const void *context, size_t lag, size_t bin);
  const void *context;
} si_losses;

void si_denoiser_place(si_denoiser *denoiser, size_t taps, si_arena *arena);

/* The caller fills `variance` and `heard` first. */
sysident_length si_denoise(si_denoiser *denoiser, const double *response, const si_losses *losses,
                           double *out);
