/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Simulated plants with known models, for identtestsrc, the tests and the benchmarks.
 *
 *   SI_PLANT_FIR       frames (u, y): a decaying response drawn from the seed, on white input
 *   SI_PLANT_SPARSE    frames (u, y): 5 active taps of 15 on AR(1) input (Yazdanpanah and Diniz)
 *   SI_PLANT_OUTLIERS  frames (x0, x1, x2, y0, y1, y2): equation 28 of Chen, Bako and Lecoeuche
 *   SI_PLANT_JMLS      frames (s0, s1, u, y): their Table 5, three modes of [A B; C D]
 *
 * Inputs have unit variance and plants start at rest. Noise and outliers are added to y only. */
#pragma once

#include "sysident-ident.h"

#include <math.h>

/* snr: the experiment's own noise. That is a variance of 0.01 for the sparse plant, whatever its
 * response, and 30 dB for the others. */
#define SI_SIM_USUAL_SNR NAN

/* The label of a frame whose targets hold a gross error. */
#define SI_SIM_OUTLIER (-1)

typedef enum {
  SI_PLANT_FIR,
  SI_PLANT_SPARSE,
  SI_PLANT_OUTLIERS,
  SI_PLANT_JMLS,
} si_plant;

typedef struct {
  si_plant plant;
  uint64_t seed;
  double snr;                 /* dB below the mean square of the clean y; INFINITY: no noise */
  double outlier_share;       /* of each 1500 frames, exactly; they get N(5, 100) errors */
  const double *coefficients; /* in the order of sysident_model; NULL: the plant's own */
  unsigned taps;              /* fir and sparse */
  unsigned active;            /* sparse: taps that are not zero; drawn, unless 5 of 15 */
  double pole;                /* fir and sparse: of the AR(1) input; 0 is white */
  double drift;               /* fir and sparse: deviation of each active tap's step a frame */
  const double *transition;   /* jmls: [from][to], 3 by 3; NULL: Table 5's */
} si_sim_settings;

/* The published values: [target][regressor], [mode][target][regressor] and [from][to]. */
extern const double si_sim_equation_28[3 * 3];
extern const double si_sim_table_5[3 * 3 * 3];
extern const double si_sim_table_5_transition[3 * 3];

typedef struct si_sim si_sim;

/* The published experiment, or 32 taps for the fir plant. */
si_sim_settings si_sim_defaults(si_plant plant, uint64_t seed);

/* NULL if memory is short. */
si_sim *si_sim_create(const si_sim_settings *settings);
void si_sim_destroy(si_sim *sim);

/* Writes the next `count` frames, however the stream is cut. Unless it is NULL, `labels` gets what
 * an identifier should answer at each frame: the mode, or SI_SIM_OUTLIER. With states, that is the
 * label of the step from the previous frame to this one. */
void si_sim_generate(si_sim *sim, double *frames, size_t count, int *labels);

/* The layout that identifies the plant. It belongs to `sim`. */
const sysident_layout *si_sim_layout(const si_sim *sim);

/* The true model at the latest frame: coefficients, noise and, for jmls, the transitions. */
const sysident_model *si_sim_model(const si_sim *sim);
