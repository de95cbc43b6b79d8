/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A least-squares fit of long responses to the frames from `first` to `end`, and the room in which
 * the agenda works on one. docs/long.md has the equations.
 *
 * Frames are numbered as the recording takes them in. A chunk is the N frames from a multiple of N.
 */
#pragma once

#include "engine/engine.h"
#include "long/agenda.h"
#include "long/plan.h"
#include "robust/whiteness.h"

enum {
  SI_MOST_LONG_INPUTS = SYSIDENT_MAX_LONG_INPUTS
};

/* The sums are faded by the forgetting, unless they say otherwise. */
typedef struct {
  double cost;     /* of the squared residuals, each after its weight */
  double weight;   /* of the weights */
  double energy;   /* of the squared working targets; not faded */
  double variance; /* of the noise; 0 until something has been fitted */
  double colour;   /* the share of it that is predictable; 0 until a reading has measured it */
  double freedom;  /* degrees of it that the fit has used */
  double recent_excess, recent_energy; /* of the errors over the noise, and of the target */
  double ridge[SI_MOST_LONG_INPUTS];
  double tap_variance[SI_MOST_LONG_INPUTS];
} si_target_sums;

typedef struct {
  double predicted[SYSIDENT_COHERENCE_BANDS]; /* energy */
  double errors[SYSIDENT_COHERENCE_BANDS];    /* frames, times their share of the errors' energy */
} si_band_sums;

typedef struct {
  si_target_sums sums;
  si_band_sums bands;
  si_whiteness whiteness;
  /* Of the latest block, before it was learnt: mean squares, */
  double error_power, kept_power; /* of the errors, and of the weighted errors */
  double power, predicted_power;  /* of the target, and of its prediction */
  double expected;    /* and what the noise and the novelty of the input explain of the first */
  double lag;         /* the error power that the solver may yet remove from a block */
  double tolerated;   /* the least error power that a reading expects, while it anneals */
  double alignment;   /* the correlation of its errors with the model's trend */
  double onset_power; /* what the fit's first cell holds that it should not, when last judged */
} si_fit_target;

typedef struct {
  double span, squared_span;          /* the sums of the frames' fading, and of its square */
  double frames;                      /* not faded */
  double energy[SI_MOST_LONG_INPUTS]; /* not faded */
  double peak[SI_MOST_LONG_INPUTS];   /* the most that the faded energy has been */
} si_input_sums;

typedef struct {
  uint64_t visited; /* the fit's end when the chunk was last judged */
  double faded;     /* the fit's, at the chunk's end */
  bool tested;      /* for whiteness and coherence */
} si_chunk;

typedef struct {
  uint64_t first, end;
  uint64_t trusted_from, trusted_to; /* these frames get their full weight, whatever their errors */
  uint64_t outliers;                 /* at first sight */
  bool begun;
  double latest_freshness; /* the latest N inputs' share of all that their bands have had */
  double freshness;        /* the larger of that and the one before */
  double faded;            /* the logarithm of all the forgetting so far */
  double edge_share; /* of the rows before `first` that is taken out of R; 0 once that has ended */
  double edge_energy[SI_MOST_LONG_INPUTS]; /* the part of sums.energy from before `first` */
  si_input_sums sums;
} si_fit_progress;

typedef struct {
  si_fit_progress at;
  si_fit_target *targets;
  si_chunk *chunks; /* a ring */
  /* One run of doubles, from here on. The first four are [target][input][n]. */
  double *taps;        /* h */
  double *gradient;    /* r = X'(y - X h) */
  double *centre;      /* that the ridge pulls towards */
  double *trend;       /* h's latest steps */
  double *correlation; /* c: [input][input][n] */
  double *faded_input; /* the latest 2N, each times the root of its fading: [input][2N] */
  double *first_edge;  /* the spectrum of the N inputs before `first`: [input][2N] */
  double *seen;        /* the power spectrum of the input whose frames were trusted: [input][N] */
  double *suspicion;   /* the variance below which a chunk has outliers: [chunk][target] */
  size_t length;       /* of that run */
  /* Rings. A frame of weight w has the working target y - (1 - w) e, and full weight in R. */
  double *working;     /* [target][stored] */
  double *cell_weight; /* [target][stored / SI_CELL] */
} si_fit;

/* What the weights of some frames are measured against, and what came of it. */
typedef struct {
  uint64_t from, to;
  bool first_sight;
  bool tests_whiteness;
  double fading;       /* of the last of the frames */
  double expected;     /* error power */
  double missed;       /* and the share of the target's power that is added to it */
  double novelty;      /* the share of the input's power that is in bands not yet seen */
  double novel_energy; /* that power, over the energy of all inputs so far */
  double leverage;
  double measured, kept, error_energy, kept_energy, energy, predicted_energy, suspicion;
} si_judgement;

/* The scalars of conjugate gradients. */
typedef struct {
  unsigned steps;             /* that are left */
  double tolerance;           /* of `progress`, in units of the noise's cost */
  double progress, before;    /* t'M t, now and a step ago */
  double curvature, distance; /* p'(R + ridge) p; the squared distance from the centre */
  double softening[SI_MOST_LONG_INPUTS];
} si_descent;

typedef struct {
  si_long_plan plan;
  const si_job *job;
  si_agenda agenda;
  double *recorded; /* the inputs, as rings: [input][stored] */
  double *inputs;   /* those that are learnt from: the same, or a copy without glitches */
  double *measured; /* [target][stored]; NaN where a frame has nothing to teach */
  uint64_t newest;  /* the end of the frames that may be learnt */
  double lambda;
  double *ramp, *inverse_ramp; /* lambda^(k/2): [N] */
  uint8_t *band;               /* of each bin */

  si_fit *fit; /* in hand */
  si_judgement judgement;
  si_descent descent;
  si_band_sums chunk_bands; /* both as energies */
  double trust;             /* the targets' mean weight in the block */
  double products[3];       /* of errors and the trend's prediction */
  double *window;           /* spectra of the 2N inputs up to the judged frames: [input][2N] */
  double *last_edge;        /* of the latest N faded inputs: [input][2N] */
  double *symbol;           /* of Toeplitz(c): a Hermitian matrix of spectra */
  double *smooth;           /* the same under a triangular lag window */
  double *inverse;          /* of smooth + ridge, bin by bin */
  double *spectra;          /* scratch: [input][2N] */
  double *images;           /* the same */
  double *line, *spare;     /* scratch: [2N] */
  double *residual, *direction, *step; /* [input][n] */
} si_workspace;

void si_workspace_place(si_workspace *work, const si_job *job, si_arena *arena);

/* Adds the tasks that follow from a change of the forgetting factor. */
void si_workspace_forget_at(si_workspace *work, double lambda);

/* Adds the tasks that copy the `count` inputs before frame `end`. */
void si_add_inputs(si_workspace *work, double *out, unsigned input, uint64_t end, size_t count);

void si_fit_place(si_fit *fit, const si_long_plan *plan, si_arena *arena);

/* Adds the tasks that leave a fit with no frames. Taps and centre may be NULL for zeros. */
void si_fit_restart(si_fit *fit, si_workspace *work, uint64_t first, const double *taps,
                    const double *centre);

/* Gives a fit with no frames the information that a model's standard errors stand for. */
void si_fit_assume(si_fit *fit, const si_long_plan *plan, const sysident_model *model);

/* Lists what a fit knows besides its taps, for a fit with no frames to go on from. */
void si_fit_archive(si_fit *fit, const si_long_plan *plan, si_archive *archive);

void si_fit_copy(si_fit *to, const si_fit *from, const si_long_plan *plan);

/* The ridge stands for this much white noise. A hum must not shrink the bands that it is not in. */
static inline double si_innovation(const si_target_sums *sums) {
  return sums->variance * (1 - sums->colour);
}

static inline size_t si_chunk_slot(const si_long_plan *plan, uint64_t frame) {
  return (size_t)(frame & (plan->stored - 1)) / plan->bins;
}

static inline double *si_measured_at(const si_workspace *work, size_t target, uint64_t frame) {
  return work->measured + target * work->plan.stored + (size_t)(frame & (work->plan.stored - 1));
}

/* The first stored frame that a fit can still work on. Its window must outlast the two blocks that
 * are recorded before the work is done. */
static inline uint64_t si_oldest_frame(const si_workspace *work, uint64_t first) {
  const uint64_t reach = work->plan.stored - 4 * work->plan.bins;
  return work->newest > first + reach ? work->newest - reach : first;
}

static inline double si_total_variance(const si_fit *fit, const si_long_plan *plan) {
  double sum = 0;
  for (size_t o = 0; o < plan->targets; o++)
    sum += fit->targets[o].sums.variance;
  return sum;
}

static inline double si_faded_energy(const si_fit *fit, const si_long_plan *plan, size_t input) {
  return fit->correlation[input * (plan->inputs + 1) * plan->taps];
}

static inline double *si_diagonal_of(const si_workspace *work, double *matrix, size_t input) {
  return matrix + si_entry_at(work->plan.bins, input, input);
}

static inline void si_add_own_task(si_workspace *work, si_task_function *run, size_t length,
                                   unsigned index) {
  si_add_task(&work->agenda, (si_task){run, length, .context = work, .index = index});
}

static inline void si_then(si_workspace *work, si_step *step, unsigned index) {
  si_add_step(&work->agenda, step, work, index);
}
