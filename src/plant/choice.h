/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses a record's noise model, and fits the plant under it.
 *
 * Equation error, output error and Box-Jenkins are compared by BIC. In open loop the winner must
 * also run free about as well as output error does (Hausman's test). If it does not, the plant is
 * not of this form, and the noise model would spend the fit on prediction. */
#pragma once

#include "plant/fit.h"

typedef struct {
  si_fitter fitter;
  si_plant output_error, equation_error, box_jenkins, rival;
  const double *hint; /* [stride]: a plant to start from as well; may be NULL */
  bool has_past;      /* earlier frames have spoken against equation error */
  bool has_faults;  /* so has a faulty sensor: the single engine, which fits it, has learnt those */
  bool is_whole;    /* the record is a whole log, so an input that has stopped moving is a step */
  bool finds_order; /* a form is then not scored for fitting a disturbance */
} si_chooser;

typedef struct {
  const si_plant *plant; /* one of the chooser's; NULL if nothing could be fitted */
  double bic;            /* the lowest of all that were tried */
  bool closed_loop;
  bool misfit;      /* output error was chosen against BIC */
  bool white;       /* the lowest BIC's model leaves a white residual */
  double inflation; /* of what chance takes off output error's cost, over that in white noise */
} si_choice;

void si_chooser_place(si_chooser *chooser, const si_form *form, unsigned rows, sysident_isa isa,
                      si_arena *arena);

/* Chooses for the fitter's record, whose outliers it marks anew. `held` is one more plant to start
 * from, or NULL. Equation error stands unless it is beaten. */
si_choice si_choose(si_chooser *chooser, sysident_noise_model wanted, const si_plant *held);

/* The same for inputs that share a delay. If that is 0 and the loop is closed, a first tap may fit
 * the controller's inverse. It is then held at zero, and the solver is left so. */
si_choice si_choose_causal(si_chooser *chooser, sysident_noise_model wanted, const si_plant *held);

/* A cheap test for a stream on which it has been chosen before: whether equation error is exact, or
 * later than the first window leaves a white residual. */
bool si_equation_still_serves(si_chooser *chooser);

/* The BIC of the fitter's form, over so many frames, with fewer trials and the marks as they are.
 * Leaves the fit in `plant`, whose `at_rest` it keeps. If `warm`, it only refines that plant. */
double si_score_form(si_chooser *chooser, sysident_noise_model wanted, double frames, bool warm,
                     si_plant *plant);
