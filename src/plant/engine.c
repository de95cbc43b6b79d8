/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The engine for a plant with inputs and feedback. It wraps the single engine, whose
 * equation-error fit stands until the tracker has evidence for a better one. */
#include "plant/estimate.h"
#include "plant/intake.h"
#include "plant/simulator.h"
#include "plant/verdicts.h"
#include "robust/scale.h"

#include <string.h>

/* A stored model says nothing of its signals, so they count as this far above the noise. */
#define UNKNOWN_SIGNAL 1e20
/* An outlier is at least as large in the single engine's residual as in the tracker's. So this many
 * times its power is the tracker's own error. */
#define ASTRAY 4.0
#define CONTEST_FADING (1 - 1.0 / 1024)

/* How far the tracker's squared errors exceed ASTRAY times the single engine's. */
typedef struct {
  double latest; /* 0 unless that frame was an outlier */
  double fading;
} contest;

typedef struct {
  const si_job *job;
  void *single;
  si_form form;
  bool tracks;       /* the model is small enough for a tracker */
  bool broken;       /* the next frame does not follow the last */
  contest *contests; /* [output] */
  unsigned *delays;
  si_intake intake;
  si_rpem tracker;
  si_reader reader;
  si_simulator simulator;
  unsigned clock;         /* frames, modulo SI_BLOCK */
  si_model_buffers inner; /* what the single engine is read into between reports */
  double *p, *hint;
  double *row;
  /* What the single engine had counted at the last epoch's end, and how much of it stands. */
  sysident_counts seen, taken;
} plant_engine;

static const si_engine_class *const inner_class = &si_single_engine;

static bool simulates(const plant_engine *self) {
  return self->job->output == SYSIDENT_OUTPUT_SIMULATION;
}

static bool in_charge(const plant_engine *self) {
  return self->tracks && self->tracker.in_charge;
}

static void place_simulation(plant_engine *self, si_arena *arena) {
  const uint64_t m = self->form.outputs, n = self->form.terms;
  si_simulator_place(&self->simulator, &self->form, arena);
  self->inner.coefficients = si_arena_take(arena, m * n, sizeof(double));
  self->inner.std_errors = si_arena_take(arena, m * n, sizeof(double));
  self->inner.noise = si_arena_take(arena, m, sizeof(double));
  self->inner.residual_white = si_arena_take(arena, m, sizeof(bool));
  self->inner.undetermined = si_arena_take(arena, n, sizeof(bool));
}

static void *place(const si_job *job, si_arena *arena) {
  const sysident_layout *layout = job->layout;
  plant_engine *engine = si_arena_take(arena, 1, sizeof(plant_engine));
  plant_engine counted = {0}, *self = engine ? engine : &counted;
  self->job = job;
  self->single = inner_class->place(job, arena);
  self->form = si_form_of(layout->taps ? layout->inputs.count : 0, layout->outputs.count,
                          layout->taps, layout->feedback, layout->intercept);
  self->tracks = si_is_small_plant(layout);
  self->row = si_arena_take(arena, self->form.channels, sizeof(double));
  self->contests = si_arena_take(arena, self->form.outputs, sizeof(contest));
  self->delays = si_arena_take(arena, self->form.inputs, sizeof(unsigned));
  for (size_t i = 0; self->delays && i < self->form.inputs; i++)
    self->delays[i] = layout->delay;
  si_intake_place(&self->intake, &self->form, job->history, arena);
  if (self->tracks) {
    si_rpem_place(&self->tracker, &self->form, job->params, self->delays, job->isa, arena);
    self->tracker.pulses.intake = &self->intake;
    self->tracker.faults.origins = job->shape->target_origin;
    si_reader_place(&self->reader, job->shape, &self->tracker, arena);
    self->hint = si_arena_take(arena, self->form.stride, sizeof(double));
    self->p = si_arena_take(arena, (uint64_t)self->form.terms * self->form.terms, sizeof(double));
  }
  if (simulates(self))
    place_simulation(self, arena);
  return engine;
}

/* A stored model without its state. Its standard errors make the prior. */
static void adopt_start(plant_engine *self) {
  const sysident_model *start = &self->job->start;
  const si_form *form = &self->form;
  si_plant *plant = &self->tracker.live.plant;
  *plant = (si_plant){.criterion = SI_OUTPUT_ERROR, .theta = plant->theta, .scales = plant->scales};
  memset(plant->theta, 0, form->stride * sizeof(double));
  si_import_coefficients(self->job->shape, start->coefficients, plant->theta + SI_PLANT_COLUMN);
  for (size_t o = 0; o < form->outputs; o++) {
    const double variance = fmax(start->noise[o] * start->noise[o], SI_SMALLEST_SCALE);
    plant->scales[o] = (si_scales){.innovation = variance,
                                   .noise = variance,
                                   .signal = UNKNOWN_SIGNAL * variance,
                                   .unit = variance};
    for (unsigned back = 0; back < SYSIDENT_NOISE_LAGS; back++) {
      const double d = start->noise_coefficients[o * SYSIDENT_NOISE_LAGS + back];
      plant->theta[si_noise_column(form, o, back)] = d;
      plant->lags = si_max(plant->lags, d != 0 ? back + 1 : 0);
    }
    for (size_t term = 0; start->std_errors && term + form->constant < form->terms; term++) {
      const double error = start->std_errors[o * form->terms + term];
      self->tracker.past.sums.gram[si_term_column(form, o, term) * (form->stride + 1)] =
          si_finite_or_zero(1 / (error * error));
    }
  }
  plant->observed = !si_fit_is_stable(&self->tracker.chooser.fitter, plant);
  plant->criterion = plant->lags ? SI_PREDICTION_ERROR : SI_OUTPUT_ERROR;
  si_rpem_adopt(&self->tracker);
}

static void reset(void *engine) {
  plant_engine *self = engine;
  const sysident_model *start = &self->job->start;
  inner_class->reset(self->single);
  si_intake_reset(&self->intake);
  self->broken = false;
  self->clock = 0;
  memset(self->contests, 0, self->form.outputs * sizeof(contest));
  if (simulates(self))
    si_simulator_reset(&self->simulator);
  if (!self->tracks)
    return;
  si_rpem_reset(&self->tracker);
  self->reader.stale = INFINITY;
  if (start->coefficients && !start->state.data) {
    si_import_coefficients(self->job->shape, start->coefficients, self->hint + SI_PLANT_COLUMN);
    self->tracker.chooser.hint = self->hint;
  }
  if (start->noise_coefficients && start->noise && si_params_model_noise(self->job->params))
    adopt_start(self);
}

static void settle(void *engine) {
  inner_class->settle(((plant_engine *)engine)->single);
}

static void interrupt(void *engine) {
  plant_engine *self = engine;
  inner_class->interrupt(self->single);
  si_intake_interrupt(&self->intake);
  self->simulator.running = false;
  self->broken = true;
}

/* Counts */

static sysident_counts inner_counts(const plant_engine *self) {
  sysident_counts counts = {0};
  inner_class->count(self->single, &counts);
  return counts;
}

/* The single engine's outliers and changes count only while its model is the one in use.
 * With noise on the sensor, it takes a plant's first movements for changes. */
static sysident_counts standing_counts(const plant_engine *self) {
  sysident_counts counts = inner_counts(self);
  const bool stands = !in_charge(self);
  counts.outliers = self->taken.outliers + (stands ? counts.outliers - self->seen.outliers : 0);
  const bool believed = stands && (!self->tracks || !si_params_model_noise(self->job->params) ||
                                   self->tracker.schedule.judged >= SI_TRUSTED_FRAMES);
  counts.changes = self->taken.changes + (believed ? counts.changes - self->seen.changes : 0);
  return counts;
}

static void count(const void *engine, sysident_counts *counts) {
  const plant_engine *self = engine;
  *counts = standing_counts(self);
  /* An output that is sampled more slowly than the inputs may never have a whole history. */
  if (self->tracker.bridged > counts->updates)
    counts->updates = self->tracker.bridged;
  counts->outliers += self->tracker.outliers;
  counts->changes += self->tracker.changes;
}

/* Processing */

static void end_epoch(plant_engine *self) {
  const sysident_counts standing = standing_counts(self);
  if (!si_rpem_learn(&self->tracker))
    return;
  if (standing.changes != self->taken.changes && self->job->params->tunes_memory &&
      !self->tracker.in_charge && self->tracker.schedule.doubted == 0)
    si_rpem_drop_window(&self->tracker);
  self->taken = standing;
  self->seen = inner_counts(self);
}

static void refit(void *engine) {
  plant_engine *self = engine;
  if (!self->tracks)
    return;
  const uint64_t mode = si_denormals_flush();
  self->taken = standing_counts(self);
  self->seen = inner_counts(self);
  si_rpem_refit(&self->tracker);
  self->reader.stale = INFINITY;
  si_denormals_restore(mode);
}

static double *next_row(const plant_engine *self, size_t ahead) {
  const si_record *window = &self->tracker.window;
  return self->tracks ? window->values + (window->rows + ahead) * self->form.channels : self->row;
}

/* A row of unknown inputs ends the segment. */
static void mark_break(plant_engine *self) {
  self->broken = false;
  if (!self->tracks || self->tracker.window.rows == 0)
    return;
  si_rpem_room(&self->tracker);
  for (size_t channel = 0; channel < self->form.channels; channel++)
    next_row(self, 0)[channel] = NAN;
  si_rpem_predict(&self->tracker, 1);
  end_epoch(self);
}

static void renew_simulated_model(plant_engine *self) {
  const si_form *form = &self->form;
  if (in_charge(self)) {
    memcpy(self->simulator.h, self->tracker.live.plant.theta + SI_PLANT_COLUMN,
           sizeof(double) * form->outputs * form->terms);
    return;
  }
  si_model_buffers model = self->inner;
  inner_class->settle(self->single);
  inner_class->read(self->single, &model);
  si_import_coefficients(self->job->shape, model.coefficients, self->simulator.h);
}

/* Before the stream's first frame, the plant may have been at rest. After a break, it is unknown.
 */
static void doubt_inputs(plant_engine *self, size_t ahead) {
  si_record *window = &self->tracker.window;
  if (window->from_start && window->assumed == window->rows + ahead)
    window->assumed++;
  else
    next_row(self, ahead)[0] = NAN;
}

static void write_errors(const plant_engine *self, const double *frame, const double *modelled,
                         double *errors) {
  for (size_t o = 0; o < self->form.outputs; o++)
    if (isfinite(modelled[o]))
      errors[o * SI_ERROR_STRIDE] = frame[self->job->shape->target_at[o]] - modelled[o];
}

/* The tracker predicts through outliers without them, so on a plant that is not linear it can run
 * far from the output. The single engine's residual then stands, which needs only the latest
 * frames.
 */
static void choose_errors(plant_engine *self, const double *frame, size_t row, double *errors) {
  const si_rpem *tracker = &self->tracker;
  const size_t at = row * self->form.outputs;
  for (size_t o = 0; o < self->form.outputs; o++) {
    const double y = frame[self->job->shape->target_at[o]];
    const double own = y - tracker->predictor.predictions[at + o];
    double *error = &errors[o * SI_ERROR_STRIDE];
    const double excess = si_finite_or_zero(own * own - ASTRAY * *error * *error);
    contest *c = &self->contests[o];
    if (!(c->latest > 0 || c->fading > 0) && isfinite(own))
      *error = own;
    if (isnan(si_record_output(&self->form, &tracker->window, row, o)))
      continue;
    c->fading = CONTEST_FADING * c->fading + (c->latest > 0 ? 0 : excess);
    c->latest = tracker->window.outliers[at + o] ? excess : 0;
  }
}

/* Puts the tracker's errors in place of the single engine's, where it has any. While it learns, its
 * free run is the better one too, since that follows each change of the model. */
static void track(plant_engine *self, si_block block, double *errors) {
  si_rpem *tracker = &self->tracker;
  const size_t m = self->form.outputs, first = tracker->window.rows * m;
  const bool runs_free = simulates(self) || self->job->params->noise_model == SYSIDENT_NOISE_WHITE;
  si_rpem_predict(tracker, block.count);
  self->reader.stale += block.count;
  if (!tracker->in_charge || (simulates(self) && tracker->frozen))
    return;
  for (size_t k = 0; k < block.count; k++)
    if (runs_free)
      write_errors(self, block.base + k, tracker->predictor.simulation + first + k * m, errors + k);
    else
      choose_errors(self, block.base + k, first / m + k, errors + k);
}

/* Frames that lie within one epoch. */
static void process_part(plant_engine *self, si_block block, bool learn, double *errors,
                         int *modes) {
  if (simulates(self) && (self->clock == 0 || !self->simulator.running))
    renew_simulated_model(self);
  inner_class->process(self->single, block, learn, errors, modes);
  for (size_t k = 0; k < block.count; k++) {
    double *row = next_row(self, k);
    const bool follows = self->tracks && self->tracker.window.rows + k > 0;
    const bool known = si_intake_read(&self->intake, block.base + k, row,
                                      follows ? row - self->form.channels : NULL);
    if (self->tracks && known)
      si_verdicts_note(&self->tracker, self->tracker.window.rows + (unsigned)k);
    if (simulates(self)) {
      si_simulator_step(&self->simulator, row, known, self->job->params->adapt);
      write_errors(self, block.base + k, self->simulator.outputs, errors + k);
    }
    if (!known && self->tracks)
      doubt_inputs(self, k);
  }
  self->clock = (self->clock + block.count) % SI_BLOCK;
  if (!self->tracks)
    return;
  track(self, block, errors);
  end_epoch(self);
}

static void process(void *engine, si_block block, bool learn, double *errors, int *modes) {
  plant_engine *self = engine;
  if (self->broken)
    mark_break(self);
  for (unsigned done = 0, frames; done < block.count; done += frames) {
    frames = si_min(block.count - done, self->tracks ? si_rpem_room(&self->tracker) : SI_BLOCK);
    frames = simulates(self) ? si_min(frames, SI_BLOCK - self->clock) : frames;
    process_part(self, si_block_part(block, done, frames), learn, errors + done, modes + done);
  }
}

/* Reading */

static void read_equation(plant_engine *self, si_model_buffers *model) {
  double *wanted = model->covariance;
  model->covariance = wanted ? wanted : self->p;
  inner_class->read(self->single, model);
  si_read_equation(&self->reader, model, model->covariance);
  model->covariance = wanted;
}

static void read_model(void *engine, si_model_buffers *model) {
  plant_engine *self = engine;
  if (!self->tracks) {
    model->noise_coefficients = NULL;
    inner_class->read(self->single, model);
    return;
  }
  const uint64_t mode = si_denormals_flush();
  const bool as_stored =
      self->tracker.schedule.span == 0 && self->tracker.frozen && !self->tracker.changed;
  if (model->at_rest)
    model->at_rest[0] = false;
  if (in_charge(self) && !as_stored)
    si_read_plant(&self->reader, model);
  else
    read_equation(self, model);
  if (!in_charge(self))
    model->noise_coefficients = NULL;
  else if (as_stored)
    memcpy(model->noise_coefficients, self->job->start.noise_coefficients,
           sizeof(double) * self->form.outputs * SYSIDENT_NOISE_LAGS);
  if (self->form.order)
    si_read_dynamics(&self->reader, model, model->covariance != NULL);
  si_denormals_restore(mode);
}

static void archive_state(void *engine, si_archive *archive) {
  plant_engine *self = engine;
  inner_class->archive(self->single, archive);
  si_intake_archive(&self->intake, archive);
  si_archive_flag(archive, &self->broken);
  if (!self->tracks)
    return;
  si_rpem_archive(&self->tracker, archive);
  for (size_t o = 0; o < self->form.outputs; o++)
    SI_ARCHIVE_STRUCT(archive, &self->contests[o]);
  uint64_t *counts[] = {&self->seen.outliers, &self->seen.changes, &self->taken.outliers,
                        &self->taken.changes};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
    si_archive_bits(archive, counts[i]);
}

const si_engine_class si_plant_engine = {.place = place,
                                         .reset = reset,
                                         .settle = settle,
                                         .interrupt = interrupt,
                                         .refit = refit,
                                         .process = process,
                                         .read = read_model,
                                         .count = count,
                                         .archive = archive_state};
