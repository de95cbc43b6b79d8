/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How loud each input and target is, and has been. Anti-windup measures P against this. */
#pragma once

#include "robust/noise.h"

/* A noise this far below the target's power counts as being just that far. */
#define SI_HIGHEST_SNR 1e4

typedef struct {
  double energy;     /* in this window */
  double last_power; /* in the one before */
  double power;      /* the lesser of the last two windows', so that one wild sample is ignored */
  double peak;
  double latest, least_step; /* targets only: a value, and the least square of a change */
  double epoch_power;        /* targets only: in the latest epoch */
  double total;              /* the energy of the windows before this one */
  /* Inputs only: the same for the bulk of the values, which scattered glitches leave alone. */
  double bulk_energy, last_bulk, bulk, peak_bulk;
  double answered; /* inputs only: the largest square that the outputs have clearly answered */
  double peak_snr; /* the peak of power over the noise */
} si_signal_power;

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  si_signal_power *runs;    /* [runs], followed by */
  si_signal_power *targets; /* [m] */
  double *squares; /* [runs + m][SI_TILE]: since the last epoch update, by frame in a tile */
  unsigned recent; /* frames in those */
  double frames;   /* in this window, without them */
  double age;      /* frames before it */
  double noise;    /* power of the targets' noise */
  bool trusted;    /* the peaks date from when the model explained the output */
} si_powers;

void si_powers_place(si_powers *powers, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena);
void si_powers_reset(si_powers *powers);
void si_powers_archive(si_powers *powers, si_archive *archive);

/* Observe the frames that may be learnt from. `clock` is the first one's place in the stream. */
void si_powers_observe_block(si_powers *powers, si_block block, unsigned clock);
void si_powers_observe_row(si_powers *powers, const double *x, const double *y);

/* At each epoch update: tells the noise of its targets' power. */
void si_powers_collect(si_powers *powers, si_noise *noise);

/* Ends a window, and raises the peaks. */
void si_powers_close_window(si_powers *powers, const si_noise *noise);

/* The peak, lowered by as much as the noise has fallen since: a smaller gain is not a pause. */
double si_powers_when_loud(const si_powers *powers, const si_signal_power *signal);

/* Whether a signal is within 20 dB of its peak. */
bool si_power_is_loud(const si_signal_power *signal, double power);

/* Whether some target is loud and unexplained, and some input faint but not silent: in these
 * frames, or if there are none, in the latest windows. */
bool si_powers_outlast_inputs(const si_powers *powers, const si_noise *noise, si_block frames);

/* Whether every target was 0 before this window, for longer than a delay explains. */
bool si_powers_were_muted(const si_powers *powers);

/* The square of the coefficient with which one run's signal alone would make a target. */
double si_powers_natural_gain(const si_powers *powers, size_t run, size_t target);

/* The largest square that a run's values ordinarily have; 0 before anything is known. */
double si_powers_largest_ordinary(const si_powers *powers, size_t run);

/* The outputs have answered x, so values of its size are no longer excessive. */
void si_powers_accept(si_powers *powers, const double *x);

/* So many excessive values have gone unanswered that the answers were chance. */
void si_powers_withdraw(si_powers *powers);
