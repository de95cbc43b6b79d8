/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Real logs in their own units, and real speech. */
#include "expect.h"
#include "recordings.h"
#include "signals.h"

#include <stdlib.h>

static stream load_log(const char *name, unsigned header_lines, unsigned channels) {
  const recording numbers = load_numbers(name, header_lines);
  return (stream){numbers.samples, numbers.length / channels, channels};
}

static double *run(sysident_settings settings, stream s, sysident_output output) {
  settings.output = output;
  return process_afresh(&settings, s, s.length);
}

static unsigned lasting_modes(const sysident_model *model) {
  unsigned count = 0;
  for (unsigned k = 0; k < model->modes; k++)
    count += model->occupancy[k] > 0.05;
  return count;
}

static double rms_from(const double *values, size_t first, size_t end) {
  return pow(10, power_db(values + first, end - first, 1) / 20);
}

/* The errors of an ARX(2,2) model with a constant when the mode, too, is chosen before the frame:
 * as the last one that was no outlier. */
static double *forecast_errors(sysident *ident, stream s) {
  double *errors = allocate(s.length, sizeof(double)), unused;
  for (size_t t = 0, mode = 0; t < s.length; t++) {
    const sysident_model *model = sysident_read_model(ident);
    const double *frame = stream_at(s, t, 0);
    mode = model->mode < 0 ? mode : (size_t)model->mode;
    const double *h = model->coefficients + mode * model->regressors;
    if (t >= 2)
      errors[t] = frame[2] - h[0] * frame[1] - h[1] * frame[-2] - h[2] * frame[-1] -
                  h[3] * frame[-4] - h[4];
    sysident_process(ident, frame, 1, &unused);
  }
  return errors;
}

static void the_pick_and_place_machine_has_modes(void) {
  if (!have_recordings())
    return;
  static const unsigned voltage[] = {1};
  const stream s = load_log("sensor/switching/pick_place_400hz.csv", 1, 3);
  sysident_settings settings = settings_for(3, 2);
  settings.layout.inputs = (sysident_channels){voltage, 1};
  settings.layout.feedback = 2;
  settings.layout.intercept = true;
  settings.tuning.rate = 400;
  double *modelled = run(settings, s, SYSIDENT_OUTPUT_RESIDUAL);
  settings.noise_model = SYSIDENT_NOISE_NONE; /* as the modes have */
  double *single = run(settings, s, SYSIDENT_OUTPUT_RESIDUAL);
  EXPECT(rms_from(modelled, 3, s.length) < 2 * rms_from(single, 3, s.length),
         "a noise model runs away from a plant that is not linear");
  free(modelled);
  settings.switching.enabled = true;
  double *switching = run(settings, s, SYSIDENT_OUTPUT_RESIDUAL);
  sysident *ident = create(&settings);
  double *forecast = forecast_errors(ident, s);
  const unsigned lasting = lasting_modes(sysident_read_model(ident));
  note("%u lasting modes", lasting);
  EXPECT(lasting >= 4, "too few");
  /* The first frames have no history, and the same large error under any model. */
  const size_t firsts[] = {3, s.length / 2};
  for (size_t i = 0; i < COUNT_OF(firsts); i++) {
    const double ours = rms_from(switching, firsts[i], s.length),
                 one = rms_from(single, firsts[i], s.length);
    note("from frame %zu: residual %.4f, with the mode forecast %.4f, with one model %.4f",
         firsts[i], ours, rms_from(forecast, firsts[i], s.length), one);
    EXPECT(ours < one, "no better than one model");
  }
  sysident_destroy(ident);
  free(single);
  free(switching);
  free(forecast);
  free(s.frames);
}

static void the_federal_funds_rate_has_statas_regimes(void) {
  if (!have_recordings())
    return;
  enum {
    HIGH_REGIME_COLUMN = 5,
    COLUMNS = 14,
    EARLY_COLUMNS = 11,
    EARLY_ROWS = 4
  };
  const stream s = load_log("sensor/switching/fedfunds.csv", 1, 1);
  const recording stata = load_numbers("sensor/switching/fedfunds_stata.csv", 1);
  sysident_settings settings = settings_for(1, 0);
  settings.layout.intercept = true;
  settings.switching = (sysident_switching){.enabled = true, .modes = 2};
  double *labels = run(settings, s, SYSIDENT_OUTPUT_MODE), agreement = 0;
  const double *row = stata.samples;
  for (size_t t = 0; t < s.length; row += t++ < EARLY_ROWS ? EARLY_COLUMNS : COLUMNS)
    agreement += (labels[t] == (row[HIGH_REGIME_COLUMN] > 0.5)) / (double)s.length;
  note("%.1f%% of quarters", 100 * agreement);
  EXPECT(row == stata.samples + stata.length, "Stata's table was misread");
  EXPECT(agreement >= 0.85, "too few");
  free(labels);
  free(stata.samples);
  free(s.frames);
}

static void a_given_count_is_delivered_on_short_series(void) {
  if (!have_recordings())
    return;
  const char *const names[] = {"sensor/switching/hamilton_gnp.csv",
                               "sensor/switching/fedfunds.csv"};
  for (unsigned lags = 0; lags < COUNT_OF(names); lags++) {
    const stream s = load_log(names[lags], 1, 1);
    sysident_settings settings = settings_for(1, 0);
    settings.layout.intercept = true;
    settings.layout.feedback = lags;
    settings.tuning.rate = 8000;
    settings.switching = (sysident_switching){.enabled = true, .modes = 2};
    sysident *ident = create(&settings);
    learn(ident, s);
    EXPECT(lasting_modes(sysident_read_model(ident)) == 2, "%s", names[lags]);
    sysident_destroy(ident);
    free(s.frames);
  }
}

static void the_hair_dryer_has_one_mode(void) {
  if (!have_recordings())
    return;
  const stream s = load_log("sensor/daisy/dryer.dat", 0, 2);
  sysident_settings settings = settings_for(2, 2);
  settings.layout.delay = 3;
  settings.layout.feedback = 2;
  settings.layout.intercept = true;
  settings.switching.enabled = true;
  sysident *ident = create(&settings);
  learn(ident, s);
  EXPECT(sysident_read_model(ident)->modes == 1, "%u modes", sysident_read_model(ident)->modes);
  sysident_destroy(ident);
  free(s.frames);
}

enum {
  PATH_TAPS = 32,
  SPEECH_RATE = 8000,
  PATH_DWELL = 12000,
  SPEECH_SNR = 40
};

typedef struct {
  unsigned modes;
  double attenuation; /* dB, in the second half */
} speech_result;

/* Paths take turns. Their taps beyond the filter's, if there is a `tail`, are 26 dB down. */
static speech_result hear(recording speech, unsigned paths, size_t tail, unsigned given,
                          uint64_t seed) {
  si_random random = {varied_seed(seed)};
  const stream s = stream_new(speech.length / PATH_DWELL * PATH_DWELL, 2);
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, 0) = speech.samples[t];
  for (size_t path = 0; path < paths; path++) {
    double *response = random_response(PATH_TAPS + tail, &random);
    for (size_t i = 0; i < tail; i++)
      response[PATH_TAPS + i] *= 0.05;
    for (size_t t = path * PATH_DWELL; t < s.length; t += (size_t)paths * PATH_DWELL)
      add_filtered(s, 0, 1, response, PATH_TAPS + tail, t, t + PATH_DWELL);
    free(response);
  }
  const double level = power_db(s.frames + 1, s.length, 2);
  add_noise(s, 1, pow(10, (level - SPEECH_SNR) / 20), 0, &random);
  sysident_settings settings = settings_for(2, PATH_TAPS);
  settings.tuning.rate = SPEECH_RATE;
  settings.switching.enabled = true;
  settings.switching.modes = given;
  sysident *ident = create(&settings);
  double *residual = process_in_buffers(ident, s, SPEECH_RATE / 100);
  const speech_result result = {sysident_read_model(ident)->modes,
                                level - power_db(residual + s.length / 2, s.length / 2, 1)};
  sysident_destroy(ident);
  free(residual);
  free(s.frames);
  return result;
}

static void speech_through_paths_that_take_turns(void) {
  if (!have_recordings())
    return;
  const recording speech = load_wav("speech/libri_2414.wav", SPEECH_RATE);
  for (unsigned paths = 1; paths <= 3; paths++) {
    const speech_result heard = hear(speech, paths, 0, 0, paths);
    note("%u paths: %u modes, %.1f dB", paths, heard.modes, heard.attenuation);
    EXPECT(heard.modes == paths && heard.attenuation > SPEECH_SNR - 1, "the paths were not found");
  }
  free(speech.samples);
}

/* What the filters leave unmodelled differs from sound to sound, and must not displace a path. */
static void paths_that_are_too_long_keep_their_modes(void) {
  if (!have_recordings())
    return;
  const char *const names[] = {"speech/libri_2033.wav", "speech/libri_533.wav"};
  for (unsigned run = 0; run < 4; run++) {
    const recording speech = load_wav(names[run % 2], SPEECH_RATE);
    const double attenuation = hear(speech, 2, PATH_TAPS, 2, run).attenuation;
    note("%.1f dB", attenuation);
    EXPECT(attenuation > 20, "run %u: the tails alone leave about 26 dB", run);
    free(speech.samples);
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(the_pick_and_place_machine_has_modes),
      TEST_CASE(the_federal_funds_rate_has_statas_regimes),
      TEST_CASE(a_given_count_is_delivered_on_short_series),
      TEST_CASE(the_hair_dryer_has_one_mode),
      TEST_CASE(speech_through_paths_that_take_turns),
      TEST_CASE(paths_that_are_too_long_keep_their_modes),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
