/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows a stream with a plant model.
 *
 * The latest frames are kept in a window (horizon.h), which is fitted in batch from time to time
 * (batch.h) and cut at a change of plant (change.h). In between, every epoch adds its frames to the
 * normal equations and takes one Gauss-Newton step: the recursive prediction-error method. */
#pragma once

#include "engine/params.h"
#include "plant/choice.h"
#include "plant/faults.h"
#include "plant/pulses.h"

enum {
  SI_WINDOW_ROWS = 8192,
  /* A choice that was made on fewer is no ground for counting outliers or changes as they come. */
  SI_TRUSTED_FRAMES = 256,
};

/* Enough for every batch fit of a first window, at low orders. */
#define SI_MOST_CREDIT 12e6

/* The numbers of a tracker's state. */
typedef struct {
  double due;       /* frames until the next batch fit */
  double credit;    /* frames that batch fits may run through */
  double moved;     /* chi-squared that the steps have gained since the last of them */
  double span;      /* frames since the start, or since the last change */
  double excited;   /* frames since the inputs were last found idle */
  double raised;    /* frames for which the errors have been */
  double interim;   /* above 0: the memory until the first batch fit after a change */
  double judged;    /* the frames that the noise model was chosen on */
  double counted;   /* the window's outliers that are in the count */
  double white;     /* 1 if that choice left a white residual, else 0 */
  double inflation; /* see si_choice */
  double doubted;   /* frames since an input left its level, until the verdict on that; else 0 */
  double patience;  /* how many of them that verdict waits for, if more than usual */
  double respite;   /* frames until the next routine search for faults */
} si_schedule;

typedef struct {
  const si_form *form;
  const si_params *params;
  si_chooser chooser;
  si_record window;
  unsigned learnt;   /* the rows that `live` has been through */
  si_pass live;      /* stands at the end of the last epoch */
  si_pass predictor; /* goes on from there, frame by frame */
  si_prior past;
  si_pulses pulses;
  si_faults faults;
  si_schedule schedule;
  bool in_charge; /* false: equation error serves as well, and only the window is kept */
  bool has_past, changed, closed_loop;
  bool frozen; /* the sums are then in `past`, and `live` fits only its state */
  uint64_t outliers, changes;
  uint64_t bridged; /* frames that were learnt from although outputs before them were missing */
} si_rpem;

void si_rpem_place(si_rpem *tracker, const si_form *form, const si_params *params,
                   const unsigned *delays, sysident_isa isa, si_arena *arena);

/* The counts run on. */
void si_rpem_reset(si_rpem *tracker);

/* After that: starts from the plant in `live`, and a prior whose Gram matrix is in `past`. */
void si_rpem_adopt(si_rpem *tracker);

void si_rpem_archive(si_rpem *tracker, si_archive *archive);

/* Follows the parameters' `adapt`, and returns the rows that are left in the epoch. */
unsigned si_rpem_room(si_rpem *tracker);

/* Takes in the rows that have been written after the window's last. If it is in charge, they then
 * have their predictions in predictor.predictions and predictor.simulation. */
void si_rpem_predict(si_rpem *tracker, unsigned count);

/* Learns from the epoch, if it is full. Returns whether it was. */
bool si_rpem_learn(si_rpem *tracker);

/* Learns from what there is of the epoch, and makes a batch fit whether or not one is due. */
void si_rpem_refit(si_rpem *tracker);

/* Someone else has noticed a change of plant. */
void si_rpem_drop_window(si_rpem *tracker);

/* The estimate from all frames so far, as the fitter's pass, whose state is dropped. It changes
 * nothing. */
const si_pass *si_rpem_peek(si_rpem *tracker);

double si_rpem_lambda(const si_rpem *tracker);
