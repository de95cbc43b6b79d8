/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts, outputs and the estimator's settings under switching, and nasty streams under any. */
#include "expect.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

enum {
  LENGTH = 3000
};

static const plant_spec table5_plant = {
    .kind = PLANT_TABLE5, .modes = 3, .length = LENGTH, .snr = 30, .outliers = 0.05};
static const plant_spec arx_plant = {
    .kind = PLANT_ARX, .modes = 3, .length = LENGTH, .dwell = 100, .snr = 30, .offset = 50};

static sysident *train(plant_record *data) {
  apply_rule(data, RULE_DEFAULT, 0);
  sysident *ident = create(&data->settings);
  free(feed(ident, data));
  return ident;
}

/* The share of inliers among the first frames that bear the index of their mode in `model`. */
static double early_labels(const plant_record *data, const sysident_model *model,
                           const double *labels) {
  int indices[MOST_PLANT_MODES];
  double errors[MOST_PLANT_MODES], right = 0, inliers = 0;
  match_modes(data, model, indices, errors);
  for (unsigned t = 2; t < 400; t++) {
    inliers += data->labels[t] >= 0;
    right += data->labels[t] >= 0 && labels[t] == indices[data->labels[t]];
  }
  return right / inliers;
}

static void check_start(const plant_spec *plant, unsigned seed, bool adapt, bool bare) {
  plant_record data = make_record(plant, varied_seed(seed));
  sysident *trained = train(&data);
  const sysident_model *stored = sysident_read_model(trained);
  const size_t count = (size_t)stored->modes * stored->targets * stored->regressors;
  data.settings.tuning.adapt = adapt;
  data.settings.initial_model = bare ? NULL : stored;
  data.settings.initial_coefficients = bare ? stored->coefficients : NULL;
  data.settings.initial_coefficient_count = bare ? count : 0;
  /* The states were exact. Their rounding must not make every frame an outlier. */
  for (size_t i = 0; i < (size_t)data.length * data.settings.layout.channels; i++)
    data.frames[i] = (float)data.frames[i];
  sysident *ident = create(&data.settings);
  double *labels = feed(ident, &data);
  const sysident_model *model = sysident_read_model(ident);
  const trial_marks marks = mark_run(&data, model, labels, 0.1);
  const double early = early_labels(&data, stored, labels);
  /* Frozen bare coefficients say nothing of noise or dwell, so the nearest mode wins. */
  const double least = bare && !adapt ? 0.9 : 0.97;
  EXPECT(marks.found && marks.count && marks.labels > least && early > least - 0.05,
         "seed %u, adapt %d, bare %d: %u modes, labels %.3f, early %.3f", seed, adapt, bare,
         model->modes, marks.labels, early);
  if (plant->outliers > 0 && (adapt || !bare))
    EXPECT(marks.caught > 0.85, "seed %u, adapt %d: %.2f of the outliers", seed, adapt,
           marks.caught);
  if (!adapt)
    EXPECT(sysident_read_counts(ident).updates == 0 &&
               largest_difference(model->coefficients, stored->coefficients, count) < 1e-9,
           "a frozen model has changed");
  free(labels);
  sysident_destroy(ident);
  sysident_destroy(trained);
  free_record(&data);
}

static void a_stored_model_labels_from_the_first_frames(void) {
  for (unsigned run = 0; run < 40; run++)
    check_start(run / 4 % 2 ? &arx_plant : &table5_plant, FIRST_SEED + run / 8, run % 2,
                run / 2 % 2);
}

/* The residual is y - H x for the labelled mode, with H as it stood before the frame. */
static void the_outputs_agree_with_the_model(void) {
  plant_record data = make_record(
      &(plant_spec){
          .kind = PLANT_TABLE5_ROWS, .modes = 3, .length = 500, .snr = 30, .outliers = 0.05},
      varied_seed(1));
  sysident *idents[3];
  for (sysident_output output = 0; output < 3; output++) {
    data.settings.output = output;
    idents[output] = create(&data.settings);
  }
  unsigned outliers = 0;
  for (size_t t = 0; t < data.length; t++) {
    const double *x = data.frames + 6 * t, *y = x + 3;
    const double *h = sysident_read_model(idents[0])->coefficients;
    double residual[3], prediction[3], label;
    sysident_process(idents[SYSIDENT_OUTPUT_RESIDUAL], x, 1, residual);
    sysident_process(idents[SYSIDENT_OUTPUT_PREDICTION], x, 1, prediction);
    sysident_process(idents[SYSIDENT_OUTPUT_MODE], x, 1, &label);
    outliers += label < 0;
    for (size_t a = 0; a < 3; a++) {
      const double *row = h + (label < 0 ? 0 : (size_t)label * 9) + a * 3;
      EXPECT(fabs(residual[a] + prediction[a] - y[a]) < 1e-9, "frame %zu: the sum is not y", t);
      /* Of the first few predictions, absurd ones are dropped. */
      EXPECT(label < 0 || t < 10 ||
                 fabs(row[0] * x[0] + row[1] * x[1] + row[2] * x[2] - prediction[a]) < 1e-9,
             "frame %zu: not the labelled mode's prediction", t);
    }
  }
  const sysident_counts counts = sysident_read_counts(idents[0]);
  EXPECT(outliers > 0 && counts.outliers == outliers && counts.updates == data.length - outliers,
         "wrong counts");
  for (size_t i = 0; i < 3; i++)
    sysident_destroy(idents[i]);
  free_record(&data);
}

static void reset_forgets_everything(void) {
  plant_record data = make_record(&table5_plant, varied_seed(1));
  apply_rule(&data, RULE_DEFAULT, 0);
  sysident *ident = create(&data.settings);
  double *first = feed(ident, &data);
  sysident_reset(ident);
  sysident_interrupt(ident);
  EXPECT(sysident_read_model(ident)->modes == 1, "modes are left");
  double *second = feed(ident, &data);
  EXPECT(largest_difference(first, second, LENGTH) == 0, "the second run differs");
  free(first);
  free(second);
  sysident_destroy(ident);
  free_record(&data);
}

/* Three sparse filters: every third tap of each is active. */
static stream sparse_stream(double responses[3][12], si_random *random) {
  const stream s = stream_new(6000, 2);
  add_noise(s, 0, 1, 0, random);
  add_noise(s, 1, 0.05, 0, random);
  for (size_t i = 0; i < 12; i++)
    responses[i % 3][i] = i % 2 ? 0.5 : -0.5;
  for (size_t t = 0; t < s.length; t += 300)
    add_filtered(s, 0, 1, responses[t / 300 % 3], 12, t, t + 300);
  return s;
}

static void every_setting_of_the_estimator_applies_to_each_mode(void) {
  double responses[3][12] = {{0}}, plain[36];
  si_random random = {varied_seed(FIRST_SEED)};
  const stream s = sparse_stream(responses, &random);
  for (unsigned variant = 0; variant < 8; variant++) {
    sysident_settings settings = settings_for(2, 12);
    settings.switching.enabled = true;
    settings.robust = variant != 1;
    settings.tuning.lambda = variant == 2 ? 0.98 : 0;
    settings.tuning.eta = variant == 3 ? 1e-6 : 0;
    settings.tuning.epsilon = variant == 4 ? 0.015 : 0;
    settings.tuning.beta = variant == 5 ? 5 : 0;
    settings.tuning.gamma_bar = variant == 6 ? SYSIDENT_GAMMA_AUTO : 0;
    settings.prune = variant == 7;
    sysident *ident = create(&settings);
    learn(ident, s);
    const sysident_model *model = sysident_read_model(ident);
    if (variant == 0)
      memcpy(plain, model->coefficients, sizeof plain);
    for (size_t k = 0;
         k < 3 && EXPECT(model->modes == 3, "variant %u: %u modes", variant, model->modes); k++) {
      const double *h = model->coefficients + 12 * k;
      EXPECT(relative_error(h, responses[k], 12) < 0.1, "variant %u, mode %zu: off by %.3f",
             variant, k, relative_error(h, responses[k], 12));
      EXPECT(variant == 0 || largest_difference(h, plain + 12 * k, 12) > 0, "variant %u is ignored",
             variant);
      EXPECT(!settings.prune || h[(k + 1) % 3] == 0, "mode %zu is not pruned", k);
    }
    sysident_destroy(ident);
  }
  free(s.frames);
}

static sysident_settings draw_settings(si_random *random) {
  static const unsigned first[] = {0}, pair[] = {1, 2};
  sysident_settings settings = settings_for(4, si_random_below(random, 5));
  settings.layout.states = (sysident_channels){first, si_random_below(random, 4) == 0};
  settings.layout.outputs = (sysident_channels){pair, 1 + si_random_below(random, 2)};
  settings.layout.feedback = si_random_below(random, 3);
  settings.layout.intercept = settings.layout.taps == 0 || si_random_below(random, 2);
  settings.switching =
      (sysident_switching){.enabled = true,
                           .modes = si_random_below(random, 4),
                           .max_modes = 1 + si_random_below(random, SYSIDENT_MAX_MODES)};
  if (settings.switching.modes > 0 && si_random_below(random, 3) == 0)
    settings.switching.selection = SYSIDENT_SELECTION_RELATIVE_ERROR;
  settings.tuning.lambda = (const double[]){0, 0, 1, 0.9}[si_random_below(random, 4)];
  settings.tuning.eta = si_random_below(random, 4) ? 0 : 1e-6;
  settings.tuning.gamma_bar = si_random_below(random, 6) ? 0 : SYSIDENT_GAMMA_AUTO;
  settings.prune = si_random_below(random, 6) == 0;
  settings.tuning.beta = settings.prune || si_random_below(random, 6) ? 0 : 5;
  settings.robust = si_random_below(random, 4);
  settings.initial_covariance = si_random_below(random, 4) ? 0 : 10;
  settings.output = si_random_below(random, 3);
  do
    settings.isa = si_random_below(random, SYSIDENT_ISA_AVX512 + 1);
  while (!sysident_isa_available(settings.isa));
  return settings;
}

static void fill_nastily(stream s, unsigned channel, si_random *random) {
  const double faults[] = {NAN, -INFINITY, 1e30, 1e9, 1e-310};
  const unsigned kind = si_random_below(random, 8);
  const double size = si_random_below(random, 3) ? 1 : pow(10, 24 * si_random_uniform(random) - 15);
  for (size_t t = 0; t < s.length; t++) {
    const double white = si_random_normal(random),
                 other = *stream_at(s, t, channel ? channel - 1 : 0);
    const double values[] = {
        white,        0, 1, sin(0.1 * (double)t), round(white), other, other + 0.01 * white,
        pow(white, 9)};
    *stream_at(s, t, channel) = size * values[kind];
  }
  if (si_random_below(random, 8) == 0)
    *stream_at(s, si_random_below(random, s.length), channel) =
        faults[si_random_below(random, COUNT_OF(faults))];
}

static bool sums_to_one(const double *shares, size_t count) {
  double sum = 0;
  for (size_t k = 0; k < count; k++)
    sum += shares[k] >= 0 ? shares[k] : NAN;
  return fabs(sum - 1) < 1e-9;
}

static bool is_sound(const sysident_model *model) {
  const size_t rows = (size_t)model->modes * model->targets;
  bool sound = model->mode >= -1 && model->mode < (int)model->modes &&
               all_finite(model->noise, rows) &&
               all_finite(model->coefficients, rows * model->regressors) &&
               all_finite(model->std_errors, rows * model->regressors) &&
               sums_to_one(model->occupancy, model->modes);
  for (size_t from = 0; from < model->modes; from++)
    sound &= sums_to_one(model->transition + from * model->modes, model->modes);
  return sound;
}

static void nasty_streams_give_finite_results_however_they_are_cut(void) {
  for (unsigned seed = 0; seed < test_runs(50); seed++) {
    si_random random = {varied_seed(seed)};
    const sysident_settings settings = draw_settings(&random);
    sysident *whole = create(&settings), *cut = create(&settings);
    for (unsigned stretch = 0; stretch < 8; stretch++) {
      const stream s = stream_new(1 + si_random_below(&random, 600), 4);
      for (unsigned channel = 0; channel < s.channels; channel++)
        fill_nastily(s, channel, &random);
      const size_t values = s.length * sysident_output_width(whole);
      double *a = process_in_buffers(whole, s, s.length);
      double *b = process_in_buffers(cut, s, 1 + si_random_below(&random, 40));
      EXPECT(all_finite(a, values) && is_sound(sysident_read_model(whole)), "seed %u is not sound",
             seed);
      EXPECT(largest_difference(a, b, values) == 0, "seed %u depends on the cut or the reads",
             seed);
      free(a);
      free(b);
      free(s.frames);
    }
    sysident_destroy(whole);
    sysident_destroy(cut);
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(a_stored_model_labels_from_the_first_frames),
      TEST_CASE(the_outputs_agree_with_the_model),
      TEST_CASE(reset_forgets_everything),
      TEST_CASE(every_setting_of_the_estimator_applies_to_each_mode),
      TEST_CASE(nasty_streams_give_finite_results_however_they_are_cut),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
