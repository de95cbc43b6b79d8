/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/faults.h"

#include "plant/screen.h"

#include <string.h>

enum {
  MOST_OWN_ROWS = 2048,     /* of the suspects', that are searched for an answer */
  LEAD_ROWS = 2 * SI_BLOCK, /* before them, which show the plant's state */
  SUSPECTS_PER_STRAY = 16,
};

/* A slow pole can fit any input to the swings of smooth outputs. Their spectrum peaks up to this
 * many times higher than the variance over the innovation's. */
#define SPURIOUS 4.0
/* Of one output's variance. */
#define LEAST_EXPLAINED 0.2
/* Of the other rows' power. No fit leaves less than twice this of both them and the dropouts. */
#define PREDICTED_SHARE 0.125

static const si_level ALL = {.limit = INFINITY};

static void place_exclusion(si_exclusion *exclusion, const si_form *form, si_arena *arena) {
  exclusion->levels = si_arena_take(arena, form->inputs, sizeof(si_level));
  exclusion->zeros = si_arena_take(arena, form->outputs, sizeof(double));
}

void si_faults_place(si_faults *faults, const si_form *form, unsigned rows, si_arena *arena) {
  place_exclusion(&faults->proved, form, arena);
  place_exclusion(&faults->suspected, form, arena);
  faults->copy.values = si_arena_take(arena, (uint64_t)rows * form->channels, sizeof(double));
  faults->copy.outliers = si_arena_take(arena, (uint64_t)rows * form->outputs, sizeof(bool));
  si_plant_place(&faults->without, form, arena);
  si_plant_place(&faults->with, form, arena);
}

static void exclude_nothing(si_exclusion *exclusion, const si_form *form) {
  for (size_t i = 0; i < form->inputs; i++)
    exclusion->levels[i] = ALL;
  for (size_t o = 0; o < form->outputs; o++)
    exclusion->zeros[o] = NAN;
}

void si_faults_reset(si_faults *faults, const si_form *form) {
  exclude_nothing(&faults->proved, form);
  exclude_nothing(&faults->suspected, form);
}

void si_faults_archive(si_faults *faults, const si_form *form, si_archive *archive) {
  for (size_t i = 0; i < form->inputs; i++)
    SI_ARCHIVE_STRUCT(archive, &faults->proved.levels[i]);
  si_archive_reals(archive, faults->proved.zeros, form->outputs);
}

static bool has_suspects(const si_faults *faults, const si_form *form) {
  bool any = false;
  for (size_t i = 0; i < form->inputs; i++)
    any |= isfinite(faults->suspected.levels[i].limit);
  for (size_t o = 0; o < form->outputs; o++)
    any |= !isnan(faults->suspected.zeros[o]);
  return any;
}

bool si_faults_suspect(si_faults *faults, const si_fitter *fitter) {
  const si_form *form = fitter->form;
  for (size_t i = 0; i < form->inputs; i++)
    faults->suspected.levels[i] = si_level_of(form, &fitter->record, i, fitter->scratch);
  for (size_t o = 0; o < form->outputs; o++) {
    const double zero = -faults->origins[o];
    faults->suspected.zeros[o] = si_output_jumps_to(form, &fitter->record, o, zero) ? zero : NAN;
  }
  return has_suspects(faults, form);
}

unsigned si_faults_remove(const si_faults *faults, const si_form *form, const si_record *record) {
  unsigned count = 0;
  for (size_t i = 0; i < form->inputs; i++)
    count += si_level_clean(form, record, i, &faults->suspected.levels[i], NAN);
  for (size_t row = 0; row < record->rows; row++)
    for (size_t o = 0; o < form->outputs; o++)
      if (si_record_output(form, record, row, o) == faults->suspected.zeros[o])
        record->values[row * form->channels + form->inputs + o] = NAN;
  return count;
}

/* Trials */

typedef struct {
  si_faults *faults;
  si_fitter *fitter;
  si_record record; /* as it was read */
} trial;

/* Sets the fitter to a copy of the record without the suspects. */
static void load(const trial *t) {
  const si_form *form = t->fitter->form;
  si_record *record = &t->fitter->record;
  *record = t->record;
  record->values = memcpy(t->faults->copy.values, t->record.values,
                          sizeof(double) * t->record.rows * form->channels);
  record->outliers = t->faults->copy.outliers;
  si_faults_remove(t->faults, form, record);
}

/* The same, but with one input's values up to another level, and its mean for the rest. All the
 * rows are then scored, whatever that level. */
static void load_up_to(const trial *t, size_t input, const si_level *level) {
  const si_form *form = t->fitter->form;
  load(t);
  for (size_t at = input; at < (size_t)t->record.rows * form->channels; at += form->channels)
    t->fitter->record.values[at] = t->record.values[at];
  si_level_clean(form, &t->fitter->record, input, level, level->mean);
}

/* Makes the fitter's record that with the values up to a wider level. Those beyond are missing. */
static void load_wider(const trial *t, size_t input, const si_level *wider) {
  si_level *level = &t->faults->suspected.levels[input], own = *level;
  *level = *wider;
  load(t);
  *level = own;
}

/* An unstable plant's observer would follow the outputs whatever the inputs. */
static double fit_stable(const trial *t, si_plant *plant) {
  t->fitter->open_loop = true;
  const double deviance = si_fit_afresh(t->fitter, plant);
  t->fitter->open_loop = false;
  return deviance;
}

/* The cost of one plant's terms, in the units of another. */
static double cost_of(const trial *t, const si_plant *terms, const si_plant *units) {
  si_plant *plant = &t->fitter->start;
  si_plant_copy(t->fitter->form, plant, units);
  si_plant_take_terms(t->fitter->form, plant, terms);
  return si_fit_evaluate(t->fitter, plant, SI_GATHER_NORMAL);
}

/* Whether the fit with suspects is clearly worse on the other rows. */
static bool spoils(const trial *t) {
  si_plant *without = &t->faults->without;
  load(t);
  const double least = cost_of(t, without, without), cost = cost_of(t, &t->faults->with, without);
  return si_fit_is_clear(t->fitter, without, (cost / least - 1) * t->fitter->freedom);
}

/* The rows from an input's first suspect to its last, but for strays before the rest. */
typedef struct {
  unsigned first, end;
} span;

static span span_of_suspects(const trial *t, size_t input) {
  const size_t channels = t->fitter->form->channels;
  const si_level *level = &t->faults->suspected.levels[input];
  const double *u = t->record.values + input;
  span s = {0, 0};
  unsigned count = 0;
  for (unsigned row = 0; row < t->record.rows; row++) {
    count += si_level_excludes(level, u[row * channels]);
    s.end = si_level_excludes(level, u[row * channels]) ? row + 1 : s.end;
  }
  for (unsigned strays = count / SUSPECTS_PER_STRAY; s.first < s.end; s.first++)
    if (si_level_excludes(level, u[s.first * channels]) && strays-- == 0)
      break;
  return s;
}

static trial part_of(const trial *t, unsigned first, unsigned end) {
  trial part = *t;
  part.record.rows = end;
  si_record_drop(t->fitter->form, &part.record, first);
  return part;
}

/* A change of plant, or of the sensor's units, also spoils the fit of the other rows. But its own
 * rows have a fit of their own, and have not long been over. */
static bool has_own_answer(const trial *t, size_t input) {
  const span s = span_of_suspects(t, input);
  if (t->record.rows - s.end > s.end - s.first)
    return false;
  const trial own = part_of(t, s.end - si_min(s.end - s.first, MOST_OWN_ROWS), s.end);
  si_plant *plant = &t->faults->with;
  load_up_to(&own, input, &t->faults->suspected.levels[input]);
  si_screen_spikes(t->fitter);
  const double without = fit_stable(t, plant);
  load_up_to(&own, input, &ALL);
  const double gain = without - fit_stable(t, plant);
  return isfinite(gain) &&
         si_fit_is_clear(t->fitter, plant,
                         gain * t->fitter->errors / t->fitter->form->outputs / SPURIOUS);
}

/* Whether the fit with the values up to a wider level explains the outputs better. */
static bool is_answered(const trial *t, size_t input, const si_level *wider) {
  const si_plant *with = &t->faults->with;
  load_up_to(t, input, wider);
  const double cost = cost_of(t, with, with);
  load_up_to(t, input, &t->faults->suspected.levels[input]);
  return !(cost_of(t, &t->faults->without, with) < cost);
}

/* A fit of rows in which the outputs hardly move cannot speak against those in which they do. */
static bool explains_outputs(const trial *t, size_t input) {
  si_plant *whole = &t->fitter->trial;
  load_up_to(t, input, &t->faults->suspected.levels[input]);
  si_fit_clear(t->fitter, whole);
  whole->criterion = SI_OUTPUT_ERROR;
  whole->at_rest = false;
  const double cost = cost_of(t, &t->faults->without, whole);
  return cost < (1 - LEAST_EXPLAINED / t->fitter->form->outputs) * t->fitter->errors;
}

/* Leaves the input's level at the widest that is answered, or infinite if there are no faults. */
static void judge_input(const trial *t, size_t input) {
  const si_form *form = t->fitter->form;
  si_level *level = &t->faults->suspected.levels[input], wider = *level;
  while (isfinite(wider.limit)) {
    wider = si_level_widen(form, &t->record, input, wider);
    load_wider(t, input, &wider);
    if (isinf(fit_stable(t, &t->faults->with)) || !is_answered(t, input, &wider))
      continue;
    *level = wider;
    si_plant_copy(form, &t->faults->without, &t->faults->with);
  }
  if (isinf(level->limit))
    return;
  const bool harmful = explains_outputs(t, input) && spoils(t),
             spared = harmful && has_own_answer(t, input);
  t->faults->two_plants |= spared;
  if (harmful && !spared)
    t->faults->proved.levels[input] = *level;
  else
    *level = ALL;
  load(t);
  si_screen_spikes(t->fitter);
}

/* Whether the fit with the zeros predicts them and the other rows, as where a flow is shut off. */
static bool predicts_zeros(const trial *t, size_t output, double zero) {
  si_fitter *fitter = t->fitter;
  double errors[2] = {0}, counts[2] = {0}, energy = 0;
  si_fit_trace(fitter, &t->faults->with, false);
  for (size_t row = 0; row < fitter->record.rows; row++) {
    const double y = si_record_output(fitter->form, &fitter->record, row, output) - zero;
    const double error = fitter->trace[row * fitter->form->outputs + output];
    if (isnan(error + y))
      continue;
    errors[y == 0] += error * error;
    counts[y == 0]++;
    energy += y * y;
  }
  const double limit = PREDICTED_SHARE * energy / counts[0];
  return errors[0] < limit * counts[0] && errors[1] < limit * counts[1];
}

static void judge_output(const trial *t, size_t output) {
  double *suspected = &t->faults->suspected.zeros[output];
  const double zero = *suspected;
  *suspected = NAN;
  load(t);
  const bool doubtful =
      isfinite(fit_stable(t, &t->faults->with)) && !predicts_zeros(t, output, zero);
  *suspected = zero;
  if (doubtful && spoils(t))
    t->faults->proved.zeros[output] = zero;
  else
    *suspected = NAN;
}

bool si_faults_judge(si_faults *faults, si_fitter *fitter) {
  const si_form *form = fitter->form;
  const trial t = {faults, fitter, fitter->record};
  faults->two_plants = false;
  load(&t);
  si_screen_spikes(fitter);
  if (isinf(fit_stable(&t, &faults->without)))
    exclude_nothing(&faults->suspected, form);
  for (size_t i = 0; i < form->inputs; i++)
    judge_input(&t, i);
  for (size_t o = 0; o < form->outputs; o++)
    if (!isnan(faults->suspected.zeros[o]))
      judge_output(&t, o);
  fitter->record = t.record;
  return has_suspects(faults, form);
}

/* Whether the plant's free run is clearly worse with the input's suspects. */
static bool is_refuted(const trial *t, size_t input) {
  si_plant *plant = &t->faults->without;
  const span s = span_of_suspects(t, input);
  if (s.end == 0)
    return false;
  const trial late = part_of(t, s.first - si_min(s.first, LEAD_ROWS), t->record.rows);
  load_up_to(&late, input, &ALL);
  si_screen_spikes(t->fitter);
  const double with = cost_of(t, plant, plant);
  load_up_to(&late, input, &t->faults->suspected.levels[input]);
  const double without = cost_of(t, plant, plant);
  return si_fit_is_clear(t->fitter, plant, (with / without - 1) * t->fitter->freedom);
}

bool si_faults_recur(si_faults *faults, si_fitter *fitter, const si_plant *plant, bool thorough) {
  const si_form *form = fitter->form;
  const trial t = {faults, fitter, fitter->record};
  exclude_nothing(&faults->suspected, form);
  si_plant_copy(form, &faults->without, plant);
  faults->without.criterion = SI_OUTPUT_ERROR;
  for (size_t i = 0; i < form->inputs; i++) {
    faults->suspected.levels[i] = faults->proved.levels[i];
    if (!is_refuted(&t, i))
      faults->suspected.levels[i] = ALL;
    else if (thorough && has_own_answer(&t, i))
      faults->suspected.levels[i] = faults->proved.levels[i] = ALL;
  }
  fitter->record = t.record;
  return has_suspects(faults, form);
}
