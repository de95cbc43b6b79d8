/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/choice.h"

#include "plant/disturbance.h"
#include "plant/loop.h"
#include "plant/screen.h"

#include <string.h>

enum {
  SCREENINGS = 4,
  STEP_TEST_PARTS = 10, /* its inputs move only in the first */
};

/* A fit whose variance falls by this factor when outliers go was no start worth keeping. */
#define SPOILT 4.0
/* A free run may be worse than output error's by this many times what chance gains, if the
 * model passes a test of whiteness. */
#define CHANCE_MARGIN 6.0
/* Output error has found a plant if it leaves less than this share of each output's variance. */
#define UNEXPLAINED 0.5
/* Chance is hard to judge from a few slow swings. So output error also wins if the other's free run
 * leaves this many times more, and more again by the share that it leaves itself, as drift may. */
#define MUCH_WORSE 1.25
#define WORSE_PER_SHARE 50.0
/* A pole with fewer time constants in the record may have been drawn there by drift. */
#define DRIFT_SETTLINGS 16.0
/* A step test began at rest, unless a free state leaves this many times less. */
#define UNREST_RATIO 2.0
/* Growth by e to this power puts most of a record's energy in its last tenth. */
#define RUNAWAY 4.0
/* Of the diagonal. At a high order, weaker directions hold only the rounding of the two matrices.
 */
#define ROUNDING_RIDGE 1e-10
/* A model that leaves less than this share of a variance is no misfit. */
#define EXACT 1e-14

void si_chooser_place(si_chooser *chooser, const si_form *form, unsigned rows, sysident_isa isa,
                      si_arena *arena) {
  si_fitter_place(&chooser->fitter, form, rows, isa, arena);
  si_plant_place(&chooser->output_error, form, arena);
  si_plant_place(&chooser->equation_error, form, arena);
  si_plant_place(&chooser->box_jenkins, form, arena);
  si_plant_place(&chooser->rival, form, arena);
}

typedef struct {
  si_chooser *chooser;
  si_fitter *fitter;
  double frames;
  bool must_rest;
  double unrest; /* what a free first state adds to the deviance */
} context;

/* For each output. The deviance has already paid 1 for each state. Equation error takes its state
 * from the first outputs, which is worth as much. */
static double state_penalty(const context *c) {
  return c->fitter->form->order * (log(c->frames) - 1);
}

/* Of the plant that has just been fitted. Where
 * holes leave it few errors, each parameter flatters it all the more. */
static double bic_of(const context *c, const si_plant *plant, double deviance) {
  const si_form *form = c->fitter->form;
  const double count = form->terms + (plant->criterion == SI_PREDICTION_ERROR ? plant->lags : 0);
  const double spare = c->fitter->freedom / form->outputs - 2 * count;
  const double penalty = count * log(c->frames) + !plant->at_rest * state_penalty(c);
  return spare > 0 ? c->frames * (deviance + !plant->at_rest * c->unrest) +
                         form->outputs * penalty * fmax(c->frames / spare, 1)
                   : INFINITY;
}

/* Refines the rival, and lets it replace the plant if its BIC is lower. */
static void challenge(const context *c, si_plant *plant, double *bic) {
  si_plant *rival = &c->chooser->rival;
  const double found = bic_of(c, rival, si_fit_refine(c->fitter, rival));
  if (found < *bic) {
    *bic = found;
    si_plant_copy(c->fitter->form, plant, rival);
  }
}

static void challenge_start(const context *c, si_plant *plant, double *bic) {
  if (!c->fitter->record.from_start || c->must_rest || isinf(*bic))
    return;
  si_plant_copy(c->fitter->form, &c->chooser->rival, plant);
  c->chooser->rival.at_rest = !plant->at_rest;
  challenge(c, plant, bic);
}

static double start_output_error(const context *c, si_plant *plant) {
  si_fit_clear(c->fitter, plant);
  plant->at_rest = c->must_rest;
  return si_fit_output_error(c->fitter, plant);
}

/* Screens and fits in turn. Takes and returns the deviance. */
static double screen_and_refine(const context *c, si_plant *plant, double deviance) {
  si_fitter *fitter = c->fitter;
  for (unsigned round = 0; round < SCREENINGS && isfinite(deviance); round++) {
    si_fit_colour(fitter, plant, 0, SYSIDENT_NOISE_LAGS);
    if (!si_screen_innovations(fitter, plant))
      break;
    const double before = deviance;
    deviance = si_fit_refine(fitter, plant);
    if (!(deviance > before - log(SPOILT)) || isinf(deviance))
      deviance = start_output_error(c, plant);
    else if (round > 0)
      break;
  }
  return deviance;
}

/* Output error has local minima, so it also starts from any other plant that is at hand. */
static void challenge_from(const context *c, const double *theta, double *bic) {
  si_plant *plant = &c->chooser->output_error, *rival = &c->chooser->rival;
  si_plant_copy(c->fitter->form, rival, plant);
  memcpy(rival->theta, theta, c->fitter->form->state_at * sizeof *theta);
  rival->criterion = SI_OUTPUT_ERROR;
  /* An observer would let it drift into an unstable fit, which needs more proof. */
  rival->observed &= !si_fit_is_stable(c->fitter, rival);
  challenge(c, plant, bic);
}

static void challenge_from_others(const context *c, const si_plant *held, double *bic) {
  if (held)
    challenge_from(c, held->theta, bic);
  if (c->chooser->hint)
    challenge_from(c, c->chooser->hint, bic);
}

/* A misfit has other outliers, so another of its minima may then be the lowest. */
static void refit_as_misfit(const context *c, const si_plant *held) {
  si_plant *plant = &c->chooser->output_error;
  plant->misfit = true;
  si_screen_innovations(c->fitter, plant);
  double bic = bic_of(c, plant, si_fit_refine(c->fitter, plant));
  challenge_from_others(c, held, &bic);
}

/* Fits both, on the same marks. Returns the BIC of output error. */
static double fit_output_and_equation(context *c, const si_plant *held, double *equation_bic) {
  si_plant *plant = &c->chooser->output_error, *equation = &c->chooser->equation_error;
  si_screen_spikes(c->fitter);
  const double deviance = screen_and_refine(c, plant, start_output_error(c, plant));
  c->frames = fmax(c->fitter->errors / c->fitter->form->outputs, M_E);
  double bic = bic_of(c, plant, deviance);
  const double unrivalled = bic;
  challenge_from_others(c, held, &bic);
  if (bic < unrivalled - SI_CLEARLY)
    bic = bic_of(c, plant, screen_and_refine(c, plant, si_fit_refine(c->fitter, plant)));
  challenge_start(c, plant, &bic);
  if (isfinite(bic))
    si_fit_colour(c->fitter, plant, 0, SYSIDENT_NOISE_LAGS);
  si_fit_clear(c->fitter, equation);
  *equation_bic = bic_of(c, equation, si_fit_equation_error(c->fitter, equation));
  return bic;
}

/* The lags of D that BIC picks, to first order about the plant. */
static unsigned best_lags(const context *c, const si_plant *plant) {
  si_fitter *fitter = c->fitter;
  const si_form *form = fitter->form;
  si_plant *widest = &c->chooser->rival;
  si_plant_copy(form, widest, plant);
  widest->lags = SYSIDENT_NOISE_LAGS;
  si_fit_evaluate(fitter, widest, SI_GATHER_NORMAL);
  si_solver_free_all(&fitter->solver, form, widest);
  /* With D at zero, a fit that lacks some of its lags is a step that leaves them alone. */
  for (size_t column = 0; column < form->stride; column++)
    fitter->solver.step[column] = column < form->noise_at ? 0 : -widest->theta[column];
  si_gram_shift(form, fitter->pass.sums.gram, fitter->solver.step);
  si_solver_solve(&fitter->solver, fitter->pass.sums.gram, form->stride, NULL);
  unsigned best = plant->lags;
  double lowest = INFINITY;
  for (unsigned lags = 1; lags <= SYSIDENT_NOISE_LAGS; lags++) {
    const unsigned columns = form->noise_at - SI_PLANT_COLUMN + lags * form->outputs;
    const double cost = fitter->pass.sums.gram[0] - si_solver_decrease(&fitter->solver, 0, columns);
    const double bic = c->frames * log(cost) + lags * log(c->frames);
    best = bic < lowest ? lags : best;
    lowest = fmin(bic, lowest);
  }
  return best;
}

/* An equation-error model of one output is Box-Jenkins with D = A. */
static void start_from_equation(const context *c, si_plant *plant) {
  const si_form *form = c->fitter->form;
  const double *theta = c->chooser->equation_error.theta;
  plant->lags = si_min(form->order, SYSIDENT_NOISE_LAGS);
  for (size_t column = 0; column < form->stride; column++)
    plant->theta[column] = theta[column];
  for (size_t o = 0; o < form->outputs; o++)
    for (size_t back = 0; back < plant->lags; back++)
      plant->theta[si_noise_column(form, o, back)] =
          theta[si_term_column(form, o, si_feedback_term(form, o, back))];
}

static double start_box_jenkins(const context *c) {
  const si_form *form = c->fitter->form;
  si_plant *plant = &c->chooser->box_jenkins, *rival = &c->chooser->rival;
  si_plant_copy(form, plant, &c->chooser->output_error);
  plant->criterion = SI_PREDICTION_ERROR;
  plant->lags = si_max(plant->lags, 1);
  si_plant_copy(form, rival, plant);
  double bic = bic_of(c, plant, si_fit_refine(c->fitter, plant));
  start_from_equation(c, rival);
  challenge(c, plant, &bic);
  return bic;
}

static double fit_box_jenkins(const context *c) {
  const si_form *form = c->fitter->form;
  si_plant *plant = &c->chooser->box_jenkins, *rival = &c->chooser->rival;
  double bic = start_box_jenkins(c);
  const unsigned lags = isfinite(bic) ? best_lags(c, plant) : plant->lags;
  if (lags != plant->lags) {
    si_plant_copy(form, rival, plant);
    rival->lags = lags;
    for (size_t column = si_plant_columns(form, rival); column < form->stride; column++)
      rival->theta[column] = 0;
    challenge(c, plant, &bic);
  }
  challenge_start(c, plant, &bic);
  return bic;
}

/* What chance takes off the cost of output error: the trace of the meat over the Gram matrix. */
static double gain_by_chance(const context *c, const si_plant *plant) {
  si_fitter *fitter = c->fitter;
  const si_form *form = fitter->form;
  si_sums *sums = &fitter->pass.sums;
  double trace = 0;
  si_fit_evaluate(fitter, plant, SI_GATHER_CORRELATIONS);
  si_sums_drop_state(form, sums, SI_GATHER_CORRELATIONS);
  si_solver_free_all(&fitter->solver, form, plant);
  for (size_t column = 0; column < form->stride; column++)
    fitter->damping[column] = ROUNDING_RIDGE * sums->gram[column * (form->stride + 1)];
  si_solver_solve(&fitter->solver, sums->gram, form->stride, fitter->damping);
  for (size_t column = SI_PLANT_COLUMN; column < form->state_at; column++) {
    si_solver_divide(&fitter->solver, form->stride, sums->meat + column * form->stride);
    trace += sums->meat[column * (form->stride + 1)];
  }
  return trace;
}

/* The same under another plant's noise model. Output error fits a part of any drift, so its own
 * residual shows too little of that. */
static double gain_in_noise_of(const context *c, const si_plant *other) {
  const si_form *form = c->fitter->form;
  si_plant *plant = &c->chooser->rival;
  si_plant_copy(form, plant, &c->chooser->output_error);
  memcpy(plant->theta + form->noise_at, other->theta + form->noise_at,
         (form->stride - form->noise_at) * sizeof(double));
  plant->lags = other->lags;
  for (size_t o = 0; o < form->outputs; o++)
    plant->scales[o].innovation = other->scales[o].innovation;
  return gain_by_chance(c, plant);
}

static bool leaves_white(si_fitter *fitter, const si_plant *plant) {
  bool white = true;
  si_fit_evaluate(fitter, plant, SI_GATHER_CORRELATIONS);
  for (size_t o = 0; o < fitter->form->outputs; o++) {
    const si_tally *tally = &fitter->pass.sums.tallies[o];
    white &= si_is_white(tally->innovations, tally->frames);
  }
  return white;
}

/* Whether an output has most of its energy in the last tenth of the record. */
static bool has_run_away(const si_fitter *fitter) {
  const si_record *record = &fitter->record;
  for (size_t o = 0; o < fitter->form->outputs; o++) {
    double first = NAN, balance = 0;
    for (size_t row = 0; row < record->rows; row++) {
      const double y = si_record_output(fitter->form, record, row, o);
      first = isnan(first) ? y : first;
      balance += si_finite_or_zero((y - first) * (y - first)) *
                 (row < record->rows - record->rows / 10 ? -1 : 1);
    }
    if (balance > 0)
      return true;
  }
  return false;
}

/* Only feedback keeps an unstable plant's output in bounds. */
static bool needs_feedback(const si_fitter *fitter, const si_plant *plant) {
  const si_dynamics *dynamics = &fitter->bench.dynamics;
  if (si_fit_is_stable(fitter, plant))
    return false;
  si_dynamics_find_poles(dynamics, plant->theta + SI_PLANT_COLUMN);
  return fitter->record.rows * log(cabs(dynamics->poles[0])) > RUNAWAY && !has_run_away(fitter);
}

static bool is_slow(const si_fitter *fitter, const si_plant *plant) {
  const si_dynamics *dynamics = &fitter->bench.dynamics;
  si_dynamics_find_poles(dynamics, plant->theta + SI_PLANT_COLUMN);
  return fitter->form->order > 0 &&
         fitter->record.rows * cabs(1 - dynamics->poles[0]) < DRIFT_SETTLINGS;
}

static bool is_exact(const si_form *form, const si_plant *plant) {
  bool exact = false;
  for (size_t o = 0; o < form->outputs; o++)
    exact |= plant->scales[o].unit < EXACT * plant->scales[o].signal;
  return exact;
}

static bool runs_worse(const context *c, const si_plant *plant, bool white, double chance) {
  const si_form *form = c->fitter->form;
  const si_plant *best = &c->chooser->output_error;
  si_plant *rival = &c->chooser->rival;
  if (is_exact(form, plant))
    return false;
  if (needs_feedback(c->fitter, plant))
    return true;
  double left = 0;
  for (size_t o = 0; o < form->outputs; o++)
    left = fmax(left, best->scales[o].noise / best->scales[o].signal);
  if (!(left < UNEXPLAINED))
    return false;
  if (white && plant->lags && is_slow(c->fitter, best))
    chance = fmax(chance, gain_in_noise_of(c, plant));
  si_plant_copy(form, rival, best);
  si_plant_take_terms(form, rival, plant);
  rival->observed = best->observed;
  rival->at_rest = plant->at_rest || c->must_rest;
  const double cost = si_fit_evaluate(c->fitter, rival, SI_GATHER_NORMAL) / c->fitter->freedom;
  const bool simple = white && plant->criterion == SI_EQUATION_ERROR;
  return (cost - 1) * c->fitter->freedom > (white ? CHANCE_MARGIN : 1) * chance ||
         (!simple && cost > MUCH_WORSE + WORSE_PER_SHARE * left);
}

/* If the inputs move only as the record begins, a free state would imitate their effect. */
static bool moves_only_within(const si_form *form, const si_record *record, unsigned rows) {
  const unsigned last = si_record_last_move(form, record);
  return record->from_start && last > 0 &&
         last <= si_record_first_measured(form, record) + record->delays[0] + rows;
}

static si_choice choose(si_chooser *chooser, sysident_noise_model wanted, const si_plant *held) {
  si_fitter *fitter = &chooser->fitter;
  const si_form *form = fitter->form;
  const si_record *record = &fitter->record;
  context c = {chooser, fitter,
               .must_rest = moves_only_within(form, record, 2 * (form->history + 1))};
  if (chooser->is_whole && moves_only_within(form, record, record->rows / STEP_TEST_PARTS))
    c.unrest = log(UNREST_RATIO);
  si_plant *equation = &chooser->equation_error;
  double equation_bic;
  const double output_bic = fit_output_and_equation(&c, held, &equation_bic);
  si_choice choice = {.plant = &chooser->output_error, .bic = output_bic, .inflation = 1};
  if (isinf(output_bic))
    return (si_choice){isinf(equation_bic) ? NULL : equation, equation_bic, .inflation = 1};
  if (wanted == SYSIDENT_NOISE_COLOURED || (wanted == SYSIDENT_NOISE_AUTO && choice.plant->lags)) {
    const double bic = fit_box_jenkins(&c);
    if (bic < (wanted == SYSIDENT_NOISE_AUTO ? output_bic : INFINITY)) {
      si_fit_scales(fitter, &chooser->box_jenkins);
      si_fit_refine(fitter, &chooser->box_jenkins); /* its cost depends a little on the scales */
      choice.plant = &chooser->box_jenkins;
      choice.bic = bic;
    }
  }
  equation_bic -= choice.plant->at_rest * form->outputs * state_penalty(&c);
  if (wanted == SYSIDENT_NOISE_AUTO && !c.must_rest && !fitter->solver.holds_direct &&
      !chooser->has_faults &&
      equation_bic < choice.bic + (chooser->has_past ? -SI_CLEARLY : SI_BARELY))
    choice.plant = equation;
  choice.bic = fmin(choice.bic, equation_bic);
  choice.closed_loop = si_loop_is_closed(fitter, choice.plant);

  choice.white = leaves_white(fitter, choice.plant);
  const double chance = gain_by_chance(&c, &chooser->output_error);
  choice.misfit = wanted == SYSIDENT_NOISE_AUTO && !choice.closed_loop &&
                  choice.plant != &chooser->output_error &&
                  runs_worse(&c, choice.plant, choice.white, chance);
  choice.inflation = fmax(chance / (form->outputs * form->terms), 1);
  if (choice.misfit) {
    choice.plant = &chooser->output_error;
    refit_as_misfit(&c, held);
  }
  if (choice.plant == &chooser->output_error)
    si_fit_scales(fitter, &chooser->output_error);
  return choice;
}

si_choice si_choose(si_chooser *chooser, sysident_noise_model wanted, const si_plant *held) {
  si_choice choice = choose(chooser, wanted, held);
  if (choice.plant && !choice.closed_loop &&
      needs_feedback(&chooser->fitter, &chooser->output_error)) {
    chooser->fitter.open_loop = true;
    choice = choose(chooser, wanted, held);
    chooser->fitter.open_loop = false;
  }
  return choice;
}

/* Whether a first tap of one plant opposes the later taps of another, as negative feedback does. */
static bool opposes(const si_form *form, const double *first, const double *later) {
  bool opposed = false;
  for (size_t column = SI_PLANT_COLUMN; column < form->state_at; column++) {
    double sum = 0;
    for (size_t tap = 1; si_is_first_tap(form, column) && tap < form->taps; tap++)
      sum += later[column + tap];
    opposed |= first[column] * sum < 0;
  }
  return opposed;
}

/* First taps that fit a part of the controller take its trace out of the innovations. */
static bool hides_feedback(si_chooser *chooser, const si_plant *plant) {
  si_fitter *fitter = &chooser->fitter;
  if (!opposes(fitter->form, plant->theta, plant->theta) || is_exact(fitter->form, plant))
    return false;
  si_plant_copy(fitter->form, &chooser->rival, plant);
  fitter->solver.holds_direct = true;
  const bool closed = isfinite(si_fit_refine(fitter, &chooser->rival)) &&
                      si_loop_is_closed(fitter, &chooser->rival);
  fitter->solver.holds_direct = false;
  return closed;
}

si_choice si_choose_causal(si_chooser *chooser, sysident_noise_model wanted, const si_plant *held) {
  si_fitter *fitter = &chooser->fitter;
  const si_form *form = fitter->form;
  fitter->solver.holds_direct = false;
  const si_choice with = si_choose(chooser, wanted, held);
  if (!with.plant || fitter->record.delays[0] > 0 ||
      !(with.closed_loop || hides_feedback(chooser, with.plant)))
    return with;
  double theta[SI_PLANT_COLUMN + SYSIDENT_MAX_PLANT_COEFFICIENTS];
  memcpy(theta, with.plant->theta, form->state_at * sizeof *theta);
  const bool runs_well = with.plant->scales->noise < UNEXPLAINED * with.plant->scales->signal;
  fitter->solver.holds_direct = true;
  si_choice without = si_choose(chooser, wanted, held);
  without.closed_loop |= with.closed_loop;
  if (without.closed_loop && without.plant && without.plant->criterion != SI_EQUATION_ERROR &&
      (form->taps > 1 ? opposes(form, theta, without.plant->theta) : !runs_well))
    return without;
  fitter->solver.holds_direct = false;
  return si_choose(chooser, wanted, held);
}

bool si_equation_still_serves(si_chooser *chooser) {
  si_fitter *fitter = &chooser->fitter;
  si_plant *plant = &chooser->equation_error;
  si_fit_clear(fitter, plant);
  return isfinite(si_fit_equation_error(fitter, plant)) &&
         (is_exact(fitter->form, plant) ||
          (!fitter->record.from_start && leaves_white(fitter, plant)));
}

static bool is_spurious(const context *c, const si_plant *plant) {
  return c->chooser->finds_order && !plant->at_rest && si_imitates_disturbance(c->fitter, plant);
}

static void keep_better(const context *c, const si_plant *other, double found, si_plant *plant,
                        double *bic) {
  if (!(found < *bic) || is_spurious(c, other))
    return;
  *bic = found;
  si_plant_copy(c->fitter->form, plant, other);
}

double si_score_form(si_chooser *chooser, sysident_noise_model wanted, double frames, bool warm,
                     si_plant *plant) {
  si_fitter *fitter = &chooser->fitter;
  const context c = {chooser, fitter, frames, .must_rest = plant->at_rest};
  si_plant *equation = &chooser->equation_error, *output = &chooser->output_error;
  double bic = INFINITY;
  if (warm) {
    plant->at_rest &= plant->criterion != SI_EQUATION_ERROR;
    bic = bic_of(&c, plant, si_fit_refine(fitter, plant));
    return is_spurious(&c, plant) ? INFINITY : bic;
  }
  si_fit_clear(fitter, equation);
  const double equation_bic = bic_of(&c, equation, si_fit_equation_error(fitter, equation));
  if (wanted == SYSIDENT_NOISE_NONE || (wanted == SYSIDENT_NOISE_AUTO && !c.must_rest))
    keep_better(&c, equation, equation_bic, plant, &bic);
  if (wanted == SYSIDENT_NOISE_NONE)
    return bic;
  const double output_bic = bic_of(&c, output, start_output_error(&c, output));
  keep_better(&c, output, output_bic, plant, &bic);
  if (wanted == SYSIDENT_NOISE_WHITE || isinf(output_bic))
    return bic;
  si_fit_colour(fitter, output, 0, SYSIDENT_NOISE_LAGS);
  if (output->lags)
    keep_better(&c, &chooser->box_jenkins, fit_box_jenkins(&c), plant, &bic);
  return bic;
}
