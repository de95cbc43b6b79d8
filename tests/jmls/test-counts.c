/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Live, noise makes no modes, and the last of many modes is found as the first was. */
#include "expect.h"
#include "sensors.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

static sysident *labeller(const sysident_layout *layout, unsigned modes, unsigned rate) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = *layout;
  settings.tuning.rate = rate;
  settings.switching.enabled = true;
  settings.switching.modes = modes;
  settings.output = SYSIDENT_OUTPUT_MODE;
  return create(&settings);
}

static unsigned count_live(const sysident_layout *layout, stream s, unsigned given) {
  sysident *ident = labeller(layout, given, 0);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  unsigned count = 0;
  for (unsigned k = 0; k < model->modes; k++)
    count += model->occupancy[k] > 0;
  sysident_destroy(ident);
  return count;
}

static void real_sensors_get_their_counts(void) {
  expect_right_counts(count_live, test_runs(20));
}

static void rounding_makes_no_outliers(void) {
  for (const sensor *source = sensors; source < sensors + sensor_count; source++) {
    if (strncmp(source->name, "rounded", strlen("rounded")) != 0)
      continue;
    sysident_layout layout;
    const stream s = read_sensor(source, FIRST_SEED, &layout);
    sysident *ident = labeller(&layout, 0, 0);
    learn(ident, s);
    const double share = (double)sysident_read_counts(ident).outliers / (double)s.length;
    EXPECT(share < 0.02, "%s: %.1f%%", source->name, 100 * share);
    sysident_destroy(ident);
    free(s.frames);
  }
}

static void a_given_count_does_not_split_white_noise(void) {
  unsigned split = 0;
  for (unsigned run = 0; run < 20; run++) {
    si_random random = {test_seed(FIRST_SEED + run)};
    const stream s = stream_new(1500, 1);
    add_noise(s, 0, 1, 0, &random);
    split += count_live(&(sysident_layout){.channels = 1, .intercept = true}, s, 2) > 1;
    free(s.frames);
  }
  EXPECT(split <= 2, "%u of 20 runs", split);
}

static void a_shift_of_one_deviation_is_mostly_found_in_500_frames(void) {
  const plant_spec plant = {.kind = PLANT_LEVELS, .modes = 2, .length = 500, .dwell = 50, .snr = 0};
  const double share = run_trials(&plant, RULE_DEFAULT, 1, FIRST_SEED, 100).count;
  note("%.0f%% of runs", 100 * share);
  EXPECT(share > 0.6, "too few");
}

static void a_drift_is_followed(void) {
  const double noise = 0.02;
  for (unsigned run = 0; run < 5; run++) {
    si_random random = {test_seed(FIRST_SEED + run)};
    const stream s = stream_new(6000, 2);
    add_noise(s, 0, 1, 0, &random);
    add_noise(s, 1, noise, 0, &random);
    for (size_t t = 0; t < s.length; t++)
      *stream_at(s, t, 1) += (1 + (double)t / (double)s.length) * *stream_at(s, t, 0);
    sysident_settings settings = settings_for(2, 1);
    settings.switching.enabled = true;
    sysident *ident = create(&settings);
    double *residual = process_in_buffers(ident, s, s.length);
    const double excess = power_db(residual + s.length / 2, s.length / 2, 1) - 20 * log10(noise);
    const double outliers = (double)sysident_read_counts(ident).outliers / (double)s.length;
    note("%.1f dB over the noise, %.2f%% outliers", excess, 100 * outliers);
    EXPECT(excess < 3 && outliers < 0.01, "run %u lags", run);
    sysident_destroy(ident);
    free(residual);
    free(s.frames);
  }
}

/* The mean frames of each of `count` visits that lack the label on which it ends. */
static double mean_delay(const double *labels, size_t dwell, size_t first, size_t count) {
  double frames = 0;
  for (size_t t = first * dwell; t < (first + count) * dwell; t++)
    frames += labels[t] < 0 || labels[t] != labels[t / dwell * dwell + dwell - 1];
  return frames / (double)count;
}

static void the_fiftieth_mode_is_found_as_soon_as_the_first(void) {
  const size_t taps = 8, dwell = 2000, modes = 55;
  si_random random = {test_seed(FIRST_SEED)};
  const stream s = stream_new(modes * dwell, 2);
  add_noise(s, 0, 1, 0, &random);
  add_noise(s, 1, 0.03, 0, &random);
  for (size_t mode = 0; mode < modes; mode++) {
    double *response = random_response(taps, &random);
    add_filtered(s, 0, 1, response, taps, mode * dwell, (mode + 1) * dwell);
    free(response);
  }
  sysident *ident = labeller(&(sysident_layout){.channels = 2, .taps = taps}, 0, 48000);
  double *labels = process_in_buffers(ident, s, s.length);
  const double early = mean_delay(labels, dwell, 1, 5), late = mean_delay(labels, dwell, 45, 10);
  note("the first five take %.0f frames, and the ten around the fiftieth %.0f", early, late);
  EXPECT(early < 80 && late < 80, "too slow");
  sysident_destroy(ident);
  free(labels);
  free(s.frames);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(real_sensors_get_their_counts),
      TEST_CASE(rounding_makes_no_outliers),
      TEST_CASE(a_given_count_does_not_split_white_noise),
      TEST_CASE(a_shift_of_one_deviation_is_mostly_found_in_500_frames),
      TEST_CASE(a_drift_is_followed),
      TEST_CASE(the_fiftieth_mode_is_found_as_soon_as_the_first),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
