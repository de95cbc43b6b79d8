/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Ordinary signals with no outliers in them, which a robust default must not mistake for faults. */
#include "expect.h"
#include "signals.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_TAPS = 32,
  MAX_OUTPUTS = 3,
  OVERHANG = 3 /* a plant that is longer than its model is this many times as long */
};

static const double clear_loss_db = 3;

static sysident_settings settings_at(unsigned rate, unsigned channels, unsigned taps) {
  sysident_settings settings = settings_for(channels, taps);
  settings.tuning.rate = rate;
  return settings;
}

static sysident_settings whole_record_settings(unsigned rate, unsigned channels, unsigned taps,
                                               bool intercept) {
  sysident_settings settings = settings_at(rate, channels, taps);
  settings.layout.intercept = intercept;
  settings.tuning.lambda = 1;
  return settings;
}

/* The first `count` coefficients at the end of the stream. */
static void fit(const sysident_settings *settings, stream s, double *found, size_t count) {
  sysident *ident = create(settings);
  learn(ident, s);
  memcpy(found, sysident_read_model(ident)->coefficients, count * sizeof(double));
  sysident_destroy(ident);
}

static double channel_rms(stream s, unsigned channel) {
  return pow(10, power_db(stream_at(s, 0, channel), s.length, s.channels) / 20);
}

static double uniform_between(double low, double high, si_random *random) {
  return low + (high - low) * si_random_uniform(random);
}

/* A new level from 0 to 1 every `hold` frames. */
static void write_stairs(stream s, unsigned channel, size_t hold, si_random *random) {
  for (size_t t = 0; t < s.length; t++)
    *stream_at(s, t, channel) =
        t % hold ? *stream_at(s, t - 1, channel) : si_random_uniform(random);
}

/* From 0.0025 to 0.45 cycles a frame. */
static void write_sweep(stream s, unsigned channel, bool logarithmic) {
  const double low = 0.0025;
  const double high = 0.45;
  double cycles = 0;
  for (size_t t = 0; t < s.length; t++) {
    const double progress = (double)t / (double)s.length;
    *stream_at(s, t, channel) = sin(2 * M_PI * cycles);
    cycles += logarithmic ? low * pow(high / low, progress) : low + (high - low) * progress;
  }
}

/* Adds the channel's passage through a random plant that falls by 26 dB in `taps` frames. */
static void add_plant(stream s, unsigned from, unsigned to, unsigned taps, bool overhangs,
                      si_random *random) {
  const size_t spans = overhangs ? OVERHANG : 1;
  double *response = fading_response(spans * taps, 26.0 * (double)spans, random);
  /* Unequal gains, or single taps on two equal inputs could cancel and leave no output. */
  for (size_t i = 0; i < spans * taps; i++)
    response[i] = ldexp(response[i], -(int)from);
  add_filtered(s, from, to, response, spans * taps, 0, s.length);
  free(response);
}

/* errors[target]: the final model's mean square error over the rows that have a full history. */
static void record_errors(const sysident_settings *settings, stream s, double *errors) {
  sysident *ident = create(settings);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  const sysident_layout *layout = sysident_get_layout(ident);
  const size_t first = layout->taps - 1;
  for (unsigned o = 0; o < model->targets; o++) {
    const double *h = model->coefficients + (size_t)o * model->regressors;
    errors[o] = 0;
    for (size_t t = first; t < s.length; t++) {
      double error = *stream_at(s, t, layout->outputs.index[o]);
      error -= layout->intercept ? h[model->regressors - 1] : 0;
      for (unsigned i = 0; i < layout->inputs.count; i++)
        for (unsigned lag = 0; lag < layout->taps; lag++)
          error -= h[i * layout->taps + lag] * *stream_at(s, t - lag, layout->inputs.index[i]);
      errors[o] += error * error / (double)(s.length - first);
    }
  }
  sysident_destroy(ident);
}

/* The worst target's error over that of robust=false, in dB; infinite if there is a NaN. */
static double loss_to_plain(sysident_settings settings, stream s, unsigned targets) {
  double ours[MAX_OUTPUTS] = {0};
  double plain[MAX_OUTPUTS] = {0};
  record_errors(&settings, s, ours);
  settings.robust = false;
  record_errors(&settings, s, plain);
  double worst = -INFINITY;
  for (unsigned o = 0; o < targets; o++) {
    const double loss = ratio_db(ours[o], plain[o]);
    worst = isnan(loss) ? INFINITY : fmax(worst, loss);
  }
  return worst;
}

static const double log_gains[] = {1, -2};
static const double log_offset = 20;

static void write_two_steps(stream s, si_random *random) {
  for (unsigned i = 0; i < COUNT_OF(log_gains); i++) {
    for (size_t t = s.length * (i + 1) / 3; t < s.length; t++)
      *stream_at(s, t, i) = 1;
    add_filtered(s, i, 2, log_gains + i, 1, 0, s.length);
    add_noise(s, i, 0.02, 0, random);
  }
  add_noise(s, 2, 0.02, 0, random);
}

/* The plant lags by ten frames, which the static model leaves out. */
static void write_held_setpoints(stream s, si_random *random) {
  write_stairs(s, 0, 500, random);
  write_stairs(s, 1, 625, random);
  double level = 0;
  for (size_t t = 0; t < s.length; t++) {
    const double aim = log_gains[0] * *stream_at(s, t, 0) + log_gains[1] * *stream_at(s, t, 1);
    level += 0.1 * (aim - level);
    *stream_at(s, t, 2) = level;
  }
  add_noise(s, 2, 0.003, 0, random);
}

static void expect_the_gains_of(void (*write_log)(stream, si_random *)) {
  const sysident_settings settings = whole_record_settings(1, 3, 1, true);
  for (unsigned run = 0; run < 20; run++) {
    const stream s = stream_new(5000, 3);
    write_log(s, &(si_random){test_seed(run)});
    for (size_t t = 0; t < s.length; t++)
      *stream_at(s, t, 2) += log_offset;
    double found[COUNT_OF(log_gains)];
    fit(&settings, s, found, COUNT_OF(found));
    EXPECT(relative_error(found, log_gains, COUNT_OF(found)) <= 0.15, "run %u: %g and %g", run,
           found[0], found[1]);
    free(s.frames);
  }
}

static void one_step_in_each_input_gives_both_gains(void) {
  expect_the_gains_of(write_two_steps);
}

static void held_setpoints_give_both_gains(void) {
  expect_the_gains_of(write_held_setpoints);
}

static void lambda_1_keeps_the_past_when_the_end_of_a_log_differs(void) {
  enum {
    CHANGE = 4600,
    END = 5000
  };
  static const double early = 2;
  static const double late[] = {3, 0};
  const sysident_settings settings = whole_record_settings(1, 2, 1, true);
  for (size_t i = 0; i < COUNT_OF(late); i++) {
    si_random random = {test_seed(i)};
    const stream s = stream_new(END, 2);
    add_noise(s, 0, 1, 0, &random);
    add_noise(s, 1, 0.02, 0, &random);
    add_filtered(s, 0, 1, &early, 1, 0, CHANGE);
    add_filtered(s, 0, 1, late + i, 1, CHANGE, END);
    double gain;
    fit(&settings, s, &gain, 1);
    note("a gain of 2 and then %g: %.3f", late[i], gain);
    EXPECT(gain >= 1.8 && gain <= 2.1, "then %g", late[i]);
    free(s.frames);
  }
}

static void one_step_gives_the_response(void) {
  static const double truth[MAX_TAPS] = {0.5, 0.3, -0.7, 0.2};
  const double noise = 1e-3;
  const stream s = stream_new(1000, 2);
  for (size_t t = 100; t < s.length; t++)
    *stream_at(s, t, 0) = 1;
  add_filtered(s, 0, 1, truth, MAX_TAPS, 0, s.length);
  add_noise(s, 1, noise, 0, &(si_random){test_seed(0)});
  const sysident_settings settings = settings_at(8000, 2, MAX_TAPS);
  double found[MAX_TAPS];
  fit(&settings, s, found, MAX_TAPS);
  const double error = largest_difference(found, truth, MAX_TAPS);
  note("largest error %.4f", error);
  /* Each tap is the difference of two noisy frames; allow four deviations of that. */
  EXPECT(error < 4 * M_SQRT2 * noise, "%g", error);
  free(s.frames);
}

static void a_square_wave_is_right_at_every_report(void) {
  enum {
    RATE = 48000,
    END = 3 * RATE,
    REPORT = RATE / 10,
    HALF_PERIOD = 600
  };
  static const double truth[MAX_TAPS] = {1, -1};
  const stream s = stream_new(END, 2);
  for (size_t t = 0; t < END; t++)
    *stream_at(s, t, 0) = t / HALF_PERIOD % 2 ? -0.5 : 0.5;
  add_filtered(s, 0, 1, truth, MAX_TAPS, 0, END);
  add_noise(s, 1, 1e-3, 0, &(si_random){test_seed(0)});
  const sysident_settings settings = settings_at(RATE, 2, MAX_TAPS);
  sysident *ident = create(&settings);
  for (size_t t = 0; t < END; t += REPORT) {
    learn(ident, stream_part(s, t, t + REPORT));
    const double error = relative_error(sysident_read_model(ident)->coefficients, truth, MAX_TAPS);
    EXPECT(error <= 0.05, "frame %zu: %g", t + REPORT, error);
  }
  sysident_destroy(ident);
  free(s.frames);
}

static void expect_no_loss_on_sweeps_of(size_t length) {
  double worst = -INFINITY;
  for (unsigned run = 0; run < 24; run++) {
    si_random random = {test_seed(run)};
    const unsigned taps = run % 2 ? MAX_TAPS : 8;
    const stream s = stream_new(length, 2);
    write_sweep(s, 0, true);
    add_plant(s, 0, 1, taps, true, &random);
    add_noise(s, 1, 1e-3 * channel_rms(s, 1), 0, &random);
    const double loss = loss_to_plain(whole_record_settings(8000, 2, taps, false), s, 1);
    EXPECT(loss <= clear_loss_db, "run %u, %u taps: %.1f dB", run, taps, loss);
    worst = fmax(worst, loss);
    free(s.frames);
  }
  note("%.2f dB at worst", worst);
}

static void a_sweep_of_3000_frames_loses_nothing_to_plain_rls(void) {
  expect_no_loss_on_sweeps_of(3000);
}

static void a_sweep_of_800_frames_loses_nothing_to_plain_rls(void) {
  expect_no_loss_on_sweeps_of(800);
}

/* QPSK through a channel whose phase turns. Frames are (Re x, Im x, Re y, Im y). */
static stream turning_channel(size_t length, si_random *random) {
  const double complex response[] = {0.9, 0, 0.4 * I, -0.2 + 0.1 * I};
  const double turns_a_frame = 3e-6;
  const stream s = stream_new(length, 4);
  for (size_t t = 0; t < length; t++) {
    for (unsigned part = 0; part < 2; part++)
      *stream_at(s, t, part) = si_random_below(random, 2) ? M_SQRT1_2 : -M_SQRT1_2;
    double complex y = 0;
    for (size_t lag = 0; lag < COUNT_OF(response) && lag <= t; lag++)
      y += response[lag] * (*stream_at(s, t - lag, 0) + I * *stream_at(s, t - lag, 1));
    y *= cexp(2 * M_PI * I * turns_a_frame * (double)t);
    *stream_at(s, t, 2) = creal(y) + 0.022 * si_random_normal(random);
    *stream_at(s, t, 3) = cimag(y) + 0.022 * si_random_normal(random);
  }
  return s;
}

static double late_residual_db(stream s, double lambda) {
  const size_t scored = 12500;
  static const unsigned outputs[] = {2, 3};
  sysident_settings settings = settings_at(1000000, s.channels, 8);
  settings.layout.outputs = (sysident_channels){outputs, COUNT_OF(outputs)};
  settings.tuning.lambda = lambda;
  double *residual = process_afresh(&settings, s, s.length);
  const double level =
      power_db(residual + (s.length - scored) * COUNT_OF(outputs), scored * COUNT_OF(outputs), 1);
  free(residual);
  return level;
}

static void a_slowly_turning_channel_is_followed_as_by_a_good_lambda(void) {
  const stream s = turning_channel(200000, &(si_random){test_seed(0)});
  const double loss = late_residual_db(s, 0) - late_residual_db(s, 0.998);
  note("%.2f dB above lambda=0.998", loss);
  EXPECT(loss <= 2, "%g dB", loss);
  free(s.frames);
}

static void noise_that_rises_for_good_becomes_the_noise(void) {
  enum {
    RISE = 1000,
    END = 20000
  };
  si_random random = {test_seed(0)};
  const stream s = fir_stream(END, (double[]){2}, 1, 0, &random);
  add_noise(stream_part(s, 0, RISE), 1, 0.01, 0, &random);
  add_noise(stream_part(s, RISE, END), 1, 1, 0, &random);
  const sysident_settings settings = settings_at(1, 2, 1);
  sysident *ident = create(&settings);
  learn(ident, s);
  const size_t outliers = sysident_read_counts(ident).outliers;
  const double noise = sysident_read_model(ident)->noise[0];
  note("%zu outliers, noise %.3f", outliers, noise);
  EXPECT(outliers < 1000, "%zu outliers", outliers);
  EXPECT(fabs(noise - 1) < 0.05, "a noise of %g does not round to 1.0", noise);
  sysident_destroy(ident);
  free(s.frames);
}

static void automatic_selection_follows_a_change_that_only_clicks_show(void) {
  enum {
    TAPS = 16,
    PERIOD = 2000,
    CHANGE = 40 * PERIOD,
    END = 2 * CHANGE
  };
  si_random random = {test_seed(0)};
  const stream s = stream_new(END, 2);
  for (size_t t = 100; t < END; t += PERIOD)
    *stream_at(s, t, 0) = 1;
  double responses[2][TAPS];
  for (size_t half = 0; half < 2; half++) {
    for (size_t i = 0; i < TAPS; i++)
      responses[half][i] = si_random_normal(&random);
    add_filtered(s, 0, 1, responses[half], TAPS, half * CHANGE, (half + 1) * CHANGE);
  }
  add_noise(s, 1, 1e-3, 0, &random);
  sysident_settings settings = settings_at(8000, 2, TAPS);
  settings.tuning.gamma_bar = SYSIDENT_GAMMA_AUTO;
  double found[TAPS];
  fit(&settings, s, found, TAPS);
  const double error = relative_error(found, responses[1], TAPS);
  note("error %.4f", error);
  EXPECT(error < 0.005, "%g", error);
  free(s.frames);
}

typedef enum {
  WHITE,
  BINARY,
  STEP,
  PULSE,
  STAIRS,
  SQUARE,
  LOG_SWEEP,
  LINEAR_SWEEP,
  CLICKS,
  BURSTS,
  RANDOM_WALK,
  MULTISINE,
  EXCITATIONS
} excitation;

typedef enum {
  CLEAN,
  ROUNDED,
  NOISY_INPUT,
  SHORT_MODEL,
  NOISE_RISES,
  NOISE_FALLS,
  NOISE_SCALES,
  COLOURED_NOISE,
  OFFSET,
  NONLINEAR,
  LEAD_IN,
  TROUBLES
} trouble;

typedef struct {
  excitation input;
  trouble flaw;
  unsigned length, taps, inputs, outputs, snr;
} scene;

#define PICK(random, ...)                                                                          \
  ((const unsigned[]){__VA_ARGS__}[si_random_below(random, COUNT_OF(((unsigned[]){__VA_ARGS__})))])

static scene draw_scene(si_random *random) {
  scene drawn;
  drawn.input = si_random_below(random, EXCITATIONS);
  drawn.flaw = si_random_below(random, TROUBLES);
  drawn.length = PICK(random, 60, 200, 200, 800, 800, 800, 3000, 3000);
  drawn.taps = PICK(random, 1, 4, 8, MAX_TAPS);
  drawn.inputs = PICK(random, 1, 1, 1, 2, 3);
  drawn.outputs = PICK(random, 1, 1, 1, 2, MAX_OUTPUTS);
  drawn.snr = PICK(random, 10, 20, 30, 40, 60);
  if (5 * drawn.taps * drawn.inputs > drawn.length) {
    drawn.taps = drawn.taps < 4 ? drawn.taps : 4;
    drawn.inputs = 1;
  }
  return drawn;
}

static void write_multisine(stream s, unsigned channel, si_random *random) {
  for (unsigned tone = 0; tone < 12; tone++) {
    const double frequency = uniform_between(0.01, 2.5, random);
    const double phase = uniform_between(0, 2 * M_PI, random);
    for (size_t t = 0; t < s.length; t++)
      *stream_at(s, t, channel) += sin(frequency * (double)t + phase) / 3;
  }
}

/* The excitations that are made frame by frame. */
static void write_pattern(stream s, unsigned channel, excitation kind, size_t period,
                          si_random *random) {
  const size_t start = (size_t)((double)s.length * uniform_between(0.05, 0.5, random));
  const size_t pause = (size_t)((double)period * uniform_between(0.5, 0.9, random));
  const size_t hold = 1 + si_random_below(random, 29);
  double last = 0;
  for (size_t t = 0; t < s.length; t++) {
    const double normal = si_random_normal(random);
    const double next[EXCITATIONS] = {
        [WHITE] = normal,
        [BINARY] = t % hold ? last : copysign(1, normal),
        [STEP] = t >= start,
        [PULSE] = t >= start && t <= start + period,
        [SQUARE] = 2 * t / period % 2 ? -1 : 1,
        [CLICKS] = t % period == period / 2,
        [BURSTS] = t % period >= pause ? normal : 0,
        [RANDOM_WALK] = last + normal / sqrt((double)s.length),
    };
    last = *stream_at(s, t, channel) = next[kind];
  }
}

static void write_input(stream s, unsigned channel, excitation kind, si_random *random) {
  const size_t period = s.length / (3 + si_random_below(random, 9));
  if (kind == STAIRS)
    write_stairs(s, channel, period, random);
  else if (kind == LOG_SWEEP || kind == LINEAR_SWEEP)
    write_sweep(s, channel, kind == LOG_SWEEP);
  else if (kind == MULTISINE)
    write_multisine(s, channel, random);
  else
    write_pattern(s, channel, kind, period, random);
}

/* Turns a clean output of this RMS into a measured one. */
static void measure_output(stream s, unsigned channel, double size, const scene *drawn,
                           si_random *random) {
  const trouble flaw = drawn->flaw;
  const double level = size * pow(10, drawn->snr / -20.0);
  const double step = level * uniform_between(2, 6, random);
  const size_t turn = (size_t)((double)s.length * uniform_between(0.1, 0.8, random));
  const stream noise = stream_new(s.length, 1);
  add_noise(noise, 0, level, flaw == COLOURED_NOISE ? 0.95 : 0, random);
  double peak = 0;
  for (size_t t = 0; t < s.length; t++)
    peak = fmax(peak, fabs(*stream_at(s, t, channel)));
  for (size_t t = 0; t < s.length; t++) {
    double y = *stream_at(s, t, channel);
    const bool quiet = flaw == (t < turn ? NOISE_RISES : NOISE_FALLS);
    const double scale = flaw == NOISE_SCALES ? fabs(y) / size + 0.03 : 1;
    y += flaw == NONLINEAR ? 0.05 * y * y / peak : 0;
    y += (quiet ? 0.1 : scale) * noise.frames[t] + (flaw == OFFSET ? 300 : 0);
    *stream_at(s, t, channel) = flaw == ROUNDED ? step * round(y / step) : y;
  }
  free(noise.frames);
}

static void measure_input(stream s, unsigned channel, const scene *drawn, si_random *random) {
  if (drawn->flaw == NOISY_INPUT || drawn->flaw == LEAD_IN) {
    const double snr = drawn->flaw == LEAD_IN ? 60 : fmax(drawn->snr, 30);
    add_noise(s, channel, channel_rms(s, channel) * pow(10, snr / -20), 0, random);
  }
  for (size_t t = 0; drawn->flaw == OFFSET && t < s.length; t++)
    *stream_at(s, t, channel) += 1000;
}

static double scene_loss(const scene *drawn, si_random *random) {
  const size_t lead_in = drawn->flaw == LEAD_IN ? drawn->length / 2 : 0;
  const stream s = stream_new(lead_in + drawn->length, drawn->inputs + drawn->outputs);
  const stream excited = stream_part(s, lead_in, s.length);
  unsigned outputs[MAX_OUTPUTS];
  for (unsigned i = 0; i < drawn->inputs; i++)
    write_input(excited, i, drawn->input, random);
  for (unsigned o = 0; o < drawn->outputs; o++) {
    outputs[o] = drawn->inputs + o;
    for (unsigned i = 0; i < drawn->inputs; i++)
      add_plant(s, i, outputs[o], drawn->taps, drawn->flaw == SHORT_MODEL, random);
    measure_output(s, outputs[o], channel_rms(excited, outputs[o]), drawn, random);
  }
  for (unsigned i = 0; i < drawn->inputs; i++)
    measure_input(s, i, drawn, random);
  sysident_settings settings =
      whole_record_settings(1, s.channels, drawn->taps, drawn->taps == 1 || drawn->flaw == OFFSET);
  settings.layout.outputs = (sysident_channels){outputs, drawn->outputs};
  const double loss = loss_to_plain(settings, s, drawn->outputs);
  free(s.frames);
  return loss;
}

static void random_records_seldom_lose_to_plain_rls(void) {
  const unsigned runs = test_runs(400);
  unsigned lost = 0;
  for (unsigned run = 0; run < runs; run++) {
    si_random random = {test_seed(run)};
    const scene drawn = draw_scene(&random);
    const double loss = scene_loss(&drawn, &random);
    if (loss > clear_loss_db) {
      lost++;
      note("run %u loses %.1f dB: excitation %d, trouble %d, %u frames, %u taps, %ux%u, SNR %u dB",
           run, loss, (int)drawn.input, (int)drawn.flaw, drawn.length, drawn.taps, drawn.inputs,
           drawn.outputs, drawn.snr);
    }
  }
  note("%u of %u lose %g dB", lost, runs, clear_loss_db);
  EXPECT(100 * lost <= runs, "more than 1%%");
}

/* The target reads one value for the last frames, and the input then is `level` times as large. */
static void check_silent_end(size_t frames, double held, double level) {
  enum {
    TAPS = 4,
    LENGTH = 8000
  };
  static const double truth[TAPS] = {0.8, -0.4, 0.25, 0.1};
  si_random random = {test_seed((unsigned)frames)};
  const stream s = fir_stream(LENGTH, truth, TAPS, 0.01, &random);
  for (size_t t = LENGTH - frames; t < LENGTH; t++) {
    *stream_at(s, t, 0) *= level;
    *stream_at(s, t, 1) = level < 1 ? 0.01 * si_random_normal(&random) : held;
  }
  const sysident_settings settings = settings_at(8000, 2, TAPS);
  double found[TAPS];
  fit(&settings, s, found, TAPS);
  const double error = largest_difference(found, truth, TAPS);
  EXPECT(error < 0.005, "%zu frames: off by %g", frames, error);
  free(s.frames);
}

static void a_dropout_or_a_stuck_sensor_is_no_change_of_plant(void) {
  check_silent_end(40, 0, 1);
  check_silent_end(60, 0.7, 1);
  check_silent_end(400, 0, 1);
}

static void noise_on_a_paused_input_is_no_change_of_plant(void) {
  check_silent_end(1000, 0, 0.05);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(one_step_in_each_input_gives_both_gains),
      TEST_CASE(held_setpoints_give_both_gains),
      TEST_CASE(lambda_1_keeps_the_past_when_the_end_of_a_log_differs),
      TEST_CASE(one_step_gives_the_response),
      TEST_CASE(a_square_wave_is_right_at_every_report),
      TEST_CASE(a_sweep_of_3000_frames_loses_nothing_to_plain_rls),
      TEST_CASE(a_sweep_of_800_frames_loses_nothing_to_plain_rls),
      TEST_CASE(a_slowly_turning_channel_is_followed_as_by_a_good_lambda),
      TEST_CASE(noise_that_rises_for_good_becomes_the_noise),
      TEST_CASE(automatic_selection_follows_a_change_that_only_clicks_show),
      TEST_CASE(a_dropout_or_a_stuck_sensor_is_no_change_of_plant),
      TEST_CASE(noise_on_a_paused_input_is_no_change_of_plant),
      TEST_CASE(random_records_seldom_lose_to_plain_rls),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
