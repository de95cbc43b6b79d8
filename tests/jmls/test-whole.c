/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fit of a whole log. */
#include "expect.h"
#include "recordings.h"
#include "sensors.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

static const sysident_layout level = {.channels = 1, .intercept = true};

static sysident_regimes *fit(const sysident_layout *layout, stream s,
                             sysident_regime_settings settings) {
  sysident_regimes *found;
  sysident_error error;
  const sysident_log log = {.values = s.frames, .rows = s.length, .channels = s.channels};
  if (!EXPECT(sysident_fit_regimes(layout, &log, &settings, &found, &error) == SYSIDENT_OK,
              "the fit failed"))
    exit(EXIT_FAILURE);
  return found;
}

static int label_of(const sysident_regimes *found, size_t row) {
  const double *own = found->probabilities + row * found->model.modes;
  int best = 0;
  for (int k = 1; k < (int)found->model.modes; k++)
    best = own[k] > own[best] ? k : best;
  return best;
}

static unsigned count_whole(const sysident_layout *layout, stream s, unsigned given) {
  sysident_regimes *found = fit(layout, s, (sysident_regime_settings){.modes = given});
  const unsigned count = found->model.modes;
  sysident_regimes_free(found);
  return count;
}

static void real_sensors_get_their_counts(void) {
  expect_right_counts(count_whole, test_runs(4));
}

static void plants_are_found_with_no_count(void) {
  const plant_spec plants[] = {
      {.kind = PLANT_TABLE5, .modes = 3, .length = 1500, .snr = 30, .offset = 1000, .scale = 1e-6},
      {.kind = PLANT_TABLE5_ROWS, .modes = 3, .length = 1500, .snr = 30, .outliers = 0.1},
      {.kind = PLANT_FIR, .modes = 3, .taps = 8, .length = 2000, .dwell = 1, .snr = 20},
      {.kind = PLANT_ARX, .modes = 3, .length = 5000, .dwell = 200, .snr = 20},
      {.kind = PLANT_ARX, .modes = 2, .length = 3000, .dwell = 100, .snr = 20, .outliers = 0.05},
      {.kind = PLANT_ARX, .modes = 1, .length = 1500, .snr = 20, .outliers = 0.05},
  };
  const unsigned runs = test_runs(5);
  for (size_t i = 0; i < COUNT_OF(plants); i++) {
    double right = 0;
    for (unsigned run = 0; run < runs; run++) {
      plant_record record = make_record(&plants[i], varied_seed(FIRST_SEED + run));
      sysident_regimes *found =
          fit(&record.settings.layout, stream_of(&record), (sysident_regime_settings){0});
      int indices[MOST_PLANT_MODES];
      double errors[MOST_PLANT_MODES], worst = 0;
      match_modes(&record, &found->model, indices, errors);
      for (unsigned k = 0; k < record.modes; k++)
        worst = fmax(errors[k], worst);
      right += found->model.modes == record.modes && worst < 0.15;
      sysident_regimes_free(found);
      free_record(&record);
    }
    note("plant %zu: %.0f of %u", i, right, runs);
    EXPECT(right >= 0.9 * runs - 1, "plant %zu", i);
  }
}

/* The search sees only an excerpt, which must come to hold them. */
static void a_few_rows_in_a_long_log_are_a_mode(void) {
  const size_t first = 123456, length = 60;
  si_random random = {test_seed(FIRST_SEED)};
  const stream s = stream_new(200000, 1);
  add_noise(s, 0, 1, 0, &random);
  for (size_t t = first; t < first + length; t++)
    s.frames[t] += 8;
  s.frames[77777] = 1e30;
  sysident_regimes *found = fit(&level, s, (sysident_regime_settings){0});
  EXPECT(found->model.modes == 2 && label_of(found, first - 1) == 0 &&
             label_of(found, first) == 1 && fabs(found->dwell[1] - (double)length) < 2 &&
             fabs(found->model.noise[0] - 1) < 0.01,
         "%u modes", found->model.modes);
  sysident_regimes_free(found);
  free(s.frames);
}

static void missing_rows_keep_the_chains_clock_on_every_processor(void) {
  const plant_spec plant = {
      .kind = PLANT_LEVELS, .modes = 2, .length = 10000, .dwell = 50, .snr = 20};
  plant_record record = make_record(&plant, varied_seed(FIRST_SEED));
  for (size_t t = 0; t < record.length; t += 2)
    record.frames[t] = NAN;
  sysident_regimes *found = fit(&level, stream_of(&record), (sysident_regime_settings){0});
  sysident_regimes *plain =
      fit(&level, stream_of(&record), (sysident_regime_settings){.isa = SYSIDENT_ISA_BASELINE});
  EXPECT(found->model.modes == 2 && found->skipped == 5000 &&
             fabs(found->model.transition[1] - 0.02) < 0.008,
         "a chance of %g to jump", found->model.transition[1]);
  EXPECT(fabs(found->log_likelihood - plain->log_likelihood) < 0.05, "the instruction sets differ");
  sysident_regimes_free(found);
  sysident_regimes_free(plain);
  free_record(&record);
}

static void standard_errors_cover_the_truth(void) {
  const plant_spec plant = {
      .kind = PLANT_FIR, .modes = 2, .taps = 2, .length = 600, .dwell = 40, .snr = 15};
  double covered = 0, all = 0;
  for (unsigned run = 0; run < 100; run++) {
    plant_record record = make_record(&plant, varied_seed(FIRST_SEED + run));
    sysident_regimes *found =
        fit(&record.settings.layout, stream_of(&record), (sysident_regime_settings){.modes = 2});
    int indices[MOST_PLANT_MODES];
    double errors[MOST_PLANT_MODES];
    match_modes(&record, &found->model, indices, errors);
    for (size_t i = 0; i < 4 && found->model.modes == 2; i++, all++) {
      const size_t own = (size_t)indices[i / 2] * 2 + i % 2;
      covered += fabs(found->model.coefficients[own] - record.coefficients[i]) <
                 1.96 * found->model.std_errors[own];
    }
    sysident_regimes_free(found);
    free_record(&record);
  }
  note("%.1f%%", 100 * covered / all);
  EXPECT(covered > 0.88 * all && covered < 0.99 * all, "not about 95%%");
}

static void odd_logs_get_an_answer_or_a_reason(void) {
  double values[40] = {0};
  sysident_log log = {.values = values, .rows = COUNT_OF(values), .channels = 1};
  sysident_regimes *found =
      fit(&level, (stream){values, log.rows, 1}, (sysident_regime_settings){0});
  EXPECT(found->model.modes == 1 && found->model.coefficients[0] == 0, "a constant");
  sysident_regimes_free(found);
  for (size_t t = 0; t < log.rows; t++)
    values[t] = t < 25 ? 3 : 4;
  found = fit(&level, (stream){values, log.rows, 1}, (sysident_regime_settings){0});
  EXPECT(found->model.modes == 2 && label_of(found, 24) == 0 && label_of(found, 25) == 1,
         "exact levels");
  sysident_regimes_free(found);
  found = fit(&level, (stream){values, log.rows, 1},
              (sysident_regime_settings){.modes = SYSIDENT_MAX_MODES});
  EXPECT(found->model.modes < 14 && all_finite(found->probabilities, log.rows * found->model.modes),
         "more modes than rows can carry");
  sysident_regimes_free(found);
  double frames[2 * COUNT_OF(values)];
  for (size_t t = 0; t < COUNT_OF(frames); t++)
    frames[t] = t % 2 ? 1000 : sin((double)t);
  found = fit(&(sysident_layout){.channels = 2, .taps = 1}, (stream){frames, log.rows, 2},
              (sysident_regime_settings){.modes = 1});
  EXPECT(found->outliers == 0 && fabs(found->model.noise[0] - 1000) < 10,
         "a level that the model has no term for");
  sysident_regimes_free(found);

  sysident_error error;
  for (log.rows = 0; log.rows < 3; log.rows++)
    EXPECT(sysident_fit_regimes(&level, &log, NULL, &found, &error) == SYSIDENT_ERROR_DATA &&
               !found && strstr(error.message, "needs 3"),
           "%zu rows", log.rows);
  log.rows = (size_t)1 << 27;
  EXPECT(sysident_fit_regimes(&level, &log, NULL, &found, NULL) == SYSIDENT_ERROR_LIMIT,
         "too many rows");
  log.channels = 2;
  EXPECT(sysident_fit_regimes(&level, &log, NULL, &found, NULL) == SYSIDENT_ERROR_SETTINGS,
         "another layout");
}

static stream load_series(const char *name) {
  const recording numbers = load_numbers(name, 1);
  return (stream){numbers.samples, numbers.length, 1};
}

static void hamiltons_gnp_shows_the_recessions(void) {
  if (!have_recordings())
    return;
  const stream gnp = load_series("sensor/switching/hamilton_gnp.csv");
  const stream dates = load_series("sensor/switching/hamilton_recession.csv");
  sysident_regimes *found = fit(&level, gnp, (sysident_regime_settings){.modes = 2});
  double agreement = 0;
  for (size_t t = 0; t < gnp.length; t++)
    agreement += (label_of(found, t) == dates.frames[t]) / (double)gnp.length;
  note("%.1f%% of quarters", 100 * agreement);
  EXPECT(agreement >= 0.94 && found->shared_variance, "too few");
  sysident_regimes_free(found);
  free(gnp.frames);
  free(dates.frames);
}

static void the_nile_changes_in_1899(void) {
  if (!have_recordings())
    return;
  stream s = load_series("sensor/switching/nile.csv");
  s = (stream){s.frames, s.length / 2, 2};
  sysident_regimes *found =
      fit(&(sysident_layout){.channels = 2, .intercept = true}, s, (sysident_regime_settings){0});
  for (size_t t = 0; t < s.length; t++)
    EXPECT(label_of(found, t) == (*stream_at(s, t, 0) >= 1899), "row %zu", t);
  sysident_regimes_free(found);
  free(s.frames);
}

static void the_federal_funds_rate_has_statas_likelihood(void) {
  if (!have_recordings())
    return;
  const double stata[] = {-508.63592, -264.71069};
  const stream s = load_series("sensor/switching/fedfunds.csv");
  for (sysident_layout layout = level; layout.feedback < 2; layout.feedback++) {
    sysident_regimes *same =
        fit(&layout, s,
            (sysident_regime_settings){
                .modes = 2, .variance = SYSIDENT_VARIANCE_SHARED, .no_outliers = true});
    sysident_regimes *chosen = fit(&layout, s, (sysident_regime_settings){.modes = 2});
    note("%u lags: %.3f, or %.3f as the evidence chooses", layout.feedback, same->log_likelihood,
         chosen->log_likelihood);
    EXPECT(fabs(same->log_likelihood - stata[layout.feedback]) < 0.01, "not Stata's");
    EXPECT(chosen->log_likelihood > stata[layout.feedback], "less than Stata's");
    sysident_regimes_free(same);
    sysident_regimes_free(chosen);
  }
  free(s.frames);
}

/* The head sticks for two fifths of the time, which is no rest between events. */
static void the_pick_and_place_machine_has_modes(void) {
  if (!have_recordings())
    return;
  static const unsigned voltage[] = {1};
  const recording numbers = load_numbers("sensor/switching/pick_place_400hz.csv", 1);
  const sysident_layout layout = {
      .channels = 3, .inputs = {voltage, 1}, .taps = 3, .feedback = 2, .intercept = true};
  const unsigned count = count_whole(&layout, (stream){numbers.samples, numbers.length / 3, 3}, 0);
  note("%u modes", count);
  EXPECT(count >= 3, "too few");
  free(numbers.samples);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(real_sensors_get_their_counts),
      TEST_CASE(plants_are_found_with_no_count),
      TEST_CASE(a_few_rows_in_a_long_log_are_a_mode),
      TEST_CASE(missing_rows_keep_the_chains_clock_on_every_processor),
      TEST_CASE(standard_errors_cover_the_truth),
      TEST_CASE(odd_logs_get_an_answer_or_a_reason),
      TEST_CASE(hamiltons_gnp_shows_the_recessions),
      TEST_CASE(the_nile_changes_in_1899),
      TEST_CASE(the_federal_funds_rate_has_statas_likelihood),
      TEST_CASE(the_pick_and_place_machine_has_modes),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
