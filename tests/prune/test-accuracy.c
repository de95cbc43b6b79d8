/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How close `prune` comes to least squares that is told the support, and what it costs a dense
 * system. The figures in docs/sparse.md are this program's notes. */
#include "expect.h"
#include "recordings.h"
#include "trials.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  unsigned taps;
  unsigned shape; /* the active taps of a sparse system, or the fall in dB of a dense one */
  double pole;
  double lambda;
  unsigned frames;
  unsigned runs;
} scenario;

static misfits run_scenario(const scenario *s, bool sparse, uint64_t seed) {
  si_random random = {varied_seed(seed)};
  misfits sums = {0};
  for (unsigned run = 0; run < s->runs; run++) {
    double *response = sparse ? sparse_response(s->taps, s->shape, &random)
                              : fading_response(s->taps, s->shape, &random);
    const stream data = coloured_stream(s->frames, response, s->taps, s->pole, 0.1, &random);
    add_misfits(&sums, pruned_settings(s->taps, s->lambda), data, response);
    free(data.frames);
    free(response);
  }
  return sums;
}

static void sparse_systems_reach_the_told_fit(void) {
  static const scenario scenarios[] = {
      {15, 5, 0, 0.97, 1500, 60}, {15, 5, 0.95, 0.97, 1500, 60}, {15, 3, 0.9, 0, 4000, 60},
      {20, 4, 0, 1, 1000, 100},   {48, 6, 0.9, 0.99, 4000, 20},  {64, 20, 0, 0, 6000, 10},
      {128, 8, 0.9, 0, 12000, 8}, {128, 8, 0.9, 1, 4000, 16},    {256, 12, 0, 0.999, 8000, 3},
      {512, 4, 0, 0, 12000, 3},   {512, 32, 0.9, 0, 16000, 2},   {128, 6, 0.9, 0.98, 4000, 4},
  };
  for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
    const scenario *s = &scenarios[i];
    const misfits sums = run_scenario(s, true, 100 + i);
    const double loss = ratio_db(sums.pruned, sums.told);
    note("%u of %u taps, pole %g, lambda %g: %.1f dB from the told fit, %.1f dB better than RLS",
         s->shape, s->taps, s->pole, s->lambda, loss, ratio_db(sums.dense, sums.pruned));
    EXPECT(loss < 1, "that is more than 1 dB");
  }
}

static void dense_systems_lose_little(void) {
  static const scenario scenarios[] = {
      {16, 0, 0, 0, 4000, 40},  {16, 60, 0, 0, 4000, 40},   {16, 60, 0.9, 0, 4000, 40},
      {32, 40, 0, 1, 2000, 40}, {32, 60, 0.9, 1, 8000, 30}, {128, 0, 0.9, 0, 12000, 3},
      {128, 60, 0, 0, 4000, 6}, {512, 40, 0, 0, 8000, 1},
  };
  for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
    const scenario *s = &scenarios[i];
    const misfits sums = run_scenario(s, false, 200 + i);
    const double loss = ratio_db(sums.pruned, sums.dense);
    note("%u taps falling by %u dB, pole %g, lambda %g: loses %.1f dB", s->taps, s->shape, s->pole,
         s->lambda, loss);
    EXPECT(loss < 1, "that is more than 1 dB");
  }
}

/* Frames until the tap at `lag` has two thirds of its size. */
static size_t frames_to_follow(const sysident_settings *settings, stream s, size_t change,
                               size_t lag, double size) {
  const size_t step = 1 + change / 1000;
  sysident *ident = create(settings);
  learn(ident, stream_part(s, 0, change));
  size_t t = change;
  for (; t + step <= s.length && sysident_read_model(ident)->coefficients[lag] < size * 2 / 3;
       t += step)
    learn(ident, stream_part(s, t, t + step));
  sysident_destroy(ident);
  return t - change;
}

static void a_new_tap_is_followed_nearly_as_fast(void) {
  static const scenario scenarios[] = {
      {15, 5, 0.95, 0.97, 900, 100}, {15, 5, 0, 0.97, 900, 40},  {32, 5, 0.9, 0, 4000, 10},
      {64, 6, 0, 0.99, 2000, 20},    {128, 8, 0.9, 0, 12000, 3},
  };
  const double size = 0.3;
  si_random random = {varied_seed(300)};
  for (const scenario *s = scenarios; s < scenarios + COUNT_OF(scenarios); s++) {
    double frames[2] = {0};
    for (unsigned run = 0; run < s->runs; run++) {
      double *response = sparse_response(s->taps, s->shape, &random);
      const size_t change = s->frames + run;
      const stream data = coloured_stream(2 * change, response, s->taps, s->pole, 0.1, &random);
      size_t lag = si_random_below(&random, s->taps);
      while (response[lag] != 0)
        lag = (lag + 1) % s->taps;
      for (size_t t = change; t < data.length; t++)
        *stream_at(data, t, 1) += size * *stream_at(data, t - lag, 0);
      sysident_settings settings = pruned_settings(s->taps, s->lambda);
      for (int prune = 0; prune < 2; prune++) {
        settings.prune = prune;
        frames[prune] += (double)frames_to_follow(&settings, data, change, lag, size) / s->runs;
      }
      free(data.frames);
      free(response);
    }
    note("%u taps, pole %g, lambda %g: %.0f frames, and RLS %.0f", s->taps, s->pole, s->lambda,
         frames[1], frames[0]);
    EXPECT(frames[1] < 1.5 * frames[0], "that is too slow");
  }
}

/* G.168 path `model` with unit energy, at a random delay in the window. */
static double *delayed_line_echo(int model, size_t taps, si_random *random) {
  char name[32];
  snprintf(name, sizeof name, "line/g168_d%d.txt", model);
  const recording path = load_numbers(name, 0);
  const double size =
      sqrt((double)path.length) * pow(10, power_db(path.samples, path.length, 1) / 20);
  double *response = allocate(taps, sizeof(double));
  const size_t delay = si_random_below(random, taps - path.length + 1);
  for (size_t j = 0; j < path.length; j++)
    response[delay + j] = path.samples[j] / size;
  free(path.samples);
  return response;
}

static void line_echoes_behind_a_delay_gain_4_db(void) {
  if (!have_recordings())
    return;
  si_random random = {varied_seed(400)};
  for (int model = 2; model <= 9; model++) {
    double *response = delayed_line_echo(model, 512, &random);
    const double noise = model % 2 ? 0.01 : 0.1;
    const stream data = fir_stream(12000, response, 512, noise, &random);
    misfits sums = {0};
    add_misfits(&sums, pruned_settings(512, 0), data, response);
    const double gain = ratio_db(sums.dense, sums.pruned);
    note("D%d, noise %g: %.1f dB better than RLS, %.1f dB from the told fit", model, noise, gain,
         ratio_db(sums.pruned, sums.told));
    EXPECT(gain > 4, "that is less than 4 dB");
    free(data.frames);
    free(response);
  }
}

static void run_on_speech(misfits *sums, const recording *speech, const double *response,
                          unsigned taps, si_random *random) {
  const stream data = stream_new(speech->length < 48000 ? speech->length : 48000, 2);
  for (size_t t = 0; t < data.length; t++)
    *stream_at(data, t, 0) = speech->samples[t];
  add_filtered(data, 0, 1, response, taps, 0, data.length);
  add_noise(data, 1, pow(10, (power_db(data.frames + 1, data.length, 2) - 40) / 20), 0, random);
  sysident_settings settings = pruned_settings(taps, 0);
  settings.tuning.rate = speech->rate;
  add_misfits(sums, settings, data, response);
  free(data.frames);
}

static void speech_is_input_enough(void) {
  if (!have_recordings())
    return;
  static const char *const names[] = {"speech/libri_2033.wav", "speech/libri_533.wav",
                                      "speech/studio_acclivity.wav", "speech/vctk_p286_48k.wav"};
  enum {
    TAPS = 128,
    RUNS = 5
  };
  si_random random = {varied_seed(500)};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    const recording speech = load_wav(names[i], 8000);
    misfits few = {0};
    for (int run = 0; run < RUNS; run++) {
      double *sparse = sparse_response(TAPS, 8, &random);
      run_on_speech(&few, &speech, sparse, TAPS, &random);
      free(sparse);
    }
    misfits all = {0};
    double *line = delayed_line_echo(5, TAPS, &random);
    run_on_speech(&all, &speech, line, TAPS, &random);
    note("%s: 8 taps %.1f dB from the told fit, %.1f dB better than RLS; D5 loses %.1f dB",
         names[i], ratio_db(few.pruned, few.told), ratio_db(few.dense, few.pruned),
         ratio_db(all.pruned, all.dense));
    EXPECT(ratio_db(few.pruned, few.told) < 1, "the sparse system is more than 1 dB off");
    EXPECT(ratio_db(all.pruned, all.dense) < 1, "the dense system loses more than 1 dB");
    free(line);
    free(speech.samples);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(sparse_systems_reach_the_told_fit),
      TEST_CASE(dense_systems_lose_little),
      TEST_CASE(a_new_tap_is_followed_nearly_as_fast),
      TEST_CASE(line_echoes_behind_a_delay_gain_4_db),
      TEST_CASE(speech_is_input_enough),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
