/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The long engine's model, against batch least squares and against the truth. */
#include "recordings.h"
#include "rooms.h"

#include <string.h>

enum {
  TAPS = 1100,
  LENGTH = 80000,
};

static void expect_batch_accuracy(const char *name, room *r) {
  const sysident_settings settings = settings_for(2, TAPS);
  const double ours = final_misalignment_db(&settings, r), batch = batch_misalignment_db(r);
  note("%s: %.2f dB, and batch least squares %.2f dB", name, ours, batch);
  EXPECT(ours < batch + 0.5 && batch < -20, "%s", name);
  room_free(r);
}

static void noise_and_sweeps_match_batch_least_squares(void) {
  room r = room_new(TAPS, LENGTH, 1);
  add_noise(r.s, 0, 1, 0.95, &r.random);
  record(&r, ROOM_NOISE);
  expect_batch_accuracy("coloured noise", &r);
  r = room_new(TAPS, LENGTH, 2);
  play_sweep(&r);
  record(&r, ROOM_NOISE);
  expect_batch_accuracy("sweep", &r);
  r = room_new(TAPS, LENGTH, 3);
  for (size_t t = 3000; t < LENGTH; t += 5000)
    *stream_at(r.s, t, 0) = 100;
  record(&r, ROOM_NOISE);
  expect_batch_accuracy("clicks", &r);
}

static room room_with_file(const char *name, size_t taps, uint64_t run) {
  const recording played = load_wav(name, 16000);
  const size_t length = played.length < 250000 ? played.length : 250000;
  const double gain = pow(10, -power_db(played.samples, length, 1) / 20);
  const room r = room_new(taps, length, run);
  for (size_t t = 0; t < length; t++)
    *stream_at(r.s, t, 0) = gain * played.samples[t];
  free(played.samples);
  return r;
}

static void speech_and_music_match_batch_least_squares(void) {
  const char *const names[] = {"speech/libri_3080.wav", "speech/vibe_ace_16k.wav"};
  for (size_t i = 0; i < COUNT_OF(names) && have_recordings(); i++) {
    room r = room_with_file(names[i], TAPS, 4);
    record(&r, ROOM_NOISE);
    expect_batch_accuracy(names[i], &r);
  }
}

/* Cut from the middle of a recording, with so little noise that any error of the engine shows. */
static double misalignment_on_excerpt(const char *name, size_t first, size_t length, double noise) {
  const recording played = load_wav(name, 16000);
  const sysident_settings settings = settings_for(2, TAPS);
  room r = room_new(TAPS, TAPS + length, 20), cut = r;
  for (size_t t = 0; t < r.s.length; t++)
    *stream_at(r.s, t, 0) = played.samples[first + t];
  record(&r, noise);
  cut.s = stream_part(r.s, TAPS, r.s.length);
  const double db = final_misalignment_db(&settings, &cut);
  note("%s: %.1f dB", name, db);
  free(played.samples);
  room_free(&r);
  return db;
}

static void the_first_word_after_a_pause_is_no_glitch(void) {
  if (have_recordings())
    EXPECT(misalignment_on_excerpt("speech/libri_2414.wav", 261824, 60000, 2e-6) < -75, "speech");
}

static void a_reading_converges_in_the_weak_bands_of_music(void) {
  if (have_recordings())
    EXPECT(misalignment_on_excerpt("speech/vibe_ace_16k.wav", 71538, 32000, 2e-7) < -50, "music");
}

static void intervals_cover_the_taps_on_speech_in_coloured_noise(void) {
  const char *const names[] = {"speech/libri_533.wav", "speech/libri_2414.wav",
                               "speech/studio_blaukreuz.wav"};
  double covered = 0;
  if (!have_recordings())
    return;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    room r = room_with_file(names[i], 5000, 5 + i);
    const sysident_settings settings = settings_for(2, 5000);
    sysident *ident = create(&settings);
    record(&r, 0);
    add_noise(r.s, 1, ROOM_NOISE, 0.9, &r.random);
    learn(ident, r.s);
    const sysident_model *model = sysident_read_model(ident);
    note("%s: %.3f", names[i], coverage(model, r.response));
    covered += coverage(model, r.response);
    EXPECT(!model->residual_white[0], "the noise passed as white");
    sysident_destroy(ident);
    room_free(&r);
  }
  EXPECT(covered > 3 * 0.9 && covered < 3 * 0.995, "%.3f", covered / 3);
}

/* With white input, least squares has the misalignment noise^2 n / (frames - n). */
static void a_whole_room_is_as_good_as_theory_allows(void) {
  const size_t taps = 40000, length = 6 * taps;
  room r = room_with_noise(taps, length, 8);
  const sysident_settings settings = settings_for(2, taps);
  sysident *ident = create(&settings);
  learn(ident, r.s);
  const sysident_model *model = sysident_read_model(ident);
  const double ours = misalignment_db(model->coefficients, r.response, taps);
  const double theory = ratio_db(ROOM_NOISE * ROOM_NOISE, 5);
  const double covered = coverage(model, r.response);
  EXPECT(fabs(ours - theory) < 0.5, "%.2f dB for %.2f", ours, theory);
  EXPECT(covered > 0.93 && covered < 0.97, "intervals cover %.3f", covered);
  EXPECT(fabs(model->noise[0] / ROOM_NOISE - 1) < 0.02, "noise %g", model->noise[0]);
  EXPECT(model->memory == 0 && sysident_read_counts(ident).changes == 0, "it forgot");
  sysident_destroy(ident);
  room_free(&r);
}

/* A two-tap mean of white noise has the power cos^2(w / 2). */
static void coherence_is_the_share_that_is_explained(void) {
  const double noise = 0.5;
  room r = room_new(TAPS, LENGTH, 13);
  memset(r.response, 0, TAPS * sizeof(double));
  r.response[20] = r.response[21] = 0.5;
  add_noise(r.s, 0, 1, 0, &r.random);
  record(&r, noise);
  add_noise(stream_part(r.s, 30000, 34000), 1, 20, 0.9, &r.random);
  const sysident_settings settings = settings_for(2, TAPS);
  sysident *ident = create(&settings);
  learn(ident, r.s);
  for (int reads = 0; reads < 2; reads++) {
    const sysident_model *model = reads ? sysident_read_model(ident) : sysident_peek_model(ident);
    for (int below = 0; below < 5 * SYSIDENT_BANDS_PER_OCTAVE; below++) {
      const double gain = cos(M_PI_2 * exp2(-(below + 0.5) / SYSIDENT_BANDS_PER_OCTAVE));
      const double found = model->coherence[SYSIDENT_COHERENCE_BANDS - 1 - below];
      EXPECT(fabs(found - gain * gain / (gain * gain + noise * noise)) < 0.08, "band %d: %.2f",
             below, found);
    }
  }
  sysident_destroy(ident);
  room_free(&r);
}

static double difference_from_exact(sysident_settings settings, stream s) {
  sysident *ours = create(&settings);
  settings.engine = SYSIDENT_ENGINE_EXACT;
  sysident *exact = create(&settings);
  learn(ours, s);
  learn(exact, s);
  const sysident_model *model = sysident_read_model(exact);
  const double difference =
      relative_error(sysident_read_model(ours)->coefficients, model->coefficients,
                     (size_t)model->targets * model->regressors);
  sysident_destroy(ours);
  sysident_destroy(exact);
  return difference;
}

/* The noise moves the taps by 1e-3 or more. */
static void several_inputs_and_outputs_match_the_exact_engine(void) {
  const unsigned taps = 70, outputs[] = {2, 3};
  si_random random = {test_seed(9)};
  const stream s = stream_new(9001, 4);
  add_noise(s, 0, 1, 0.8, &random);
  add_noise(s, 1, 0.5, 0, &random);
  add_filtered(s, 0, 1, (double[]){0, 0.5, 0.5}, 3, 0, s.length);
  for (unsigned path = 0; path < 4; path++) {
    double *response = random_response(taps, &random);
    add_filtered(s, path % 2, outputs[path / 2], response, taps, 0, s.length);
    add_noise(s, outputs[path / 2], ROOM_NOISE, 0, &random);
    free(response);
  }
  sysident_settings settings = long_settings(4, taps);
  settings.layout.outputs = (sysident_channels){outputs, 2};
  settings.robust = false;
  for (int forgets = 0; forgets < 2; forgets++) {
    settings.tuning.lambda = forgets ? 0.9995 : 1;
    const double difference = difference_from_exact(settings, s);
    EXPECT(difference < 2e-5, "lambda %g: %g", settings.tuning.lambda, difference);
  }
  free(s.frames);
}

static void a_stream_that_is_cut_from_a_longer_one_is_fitted_exactly(void) {
  room r = room_new(TAPS, (size_t)8 * TAPS, 10), cut = r;
  add_noise(r.s, 0, 1, 0.5, &r.random);
  record(&r, 0);
  const sysident_settings settings = settings_for(2, TAPS);
  for (int brief = 0; brief < 2; brief++) {
    cut.s = stream_part(r.s, r.s.length - (brief ? 2400 : 4 * TAPS), r.s.length);
    const double db = final_misalignment_db(&settings, &cut);
    EXPECT(db < (brief ? -100 : -150), "%zu frames: %.1f dB", cut.s.length, db);
  }
  room_free(&r);
}

static void a_band_that_was_hardly_played_does_not_fill_with_noise(void) {
  const double lowpass[] = {1, 6, 15, 20, 15, 6, 1};
  room r = room_new(4000, LENGTH, 12);
  for (size_t pass = 0; pass < COUNT_OF(lowpass); pass++)
    for (size_t k = r.taps - 1; k > 0; k--)
      r.response[k] = (r.response[k] + r.response[k - 1]) / 2;
  add_noise(r.s, 1, 1.0 / 30, 0, &r.random);
  add_filtered(r.s, 1, 0, lowpass, COUNT_OF(lowpass), 0, LENGTH);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(r.s, t, 1) = 0;
  record(&r, ROOM_NOISE);
  sysident_settings settings = long_settings(2, r.taps);
  const double ours = final_misalignment_db(&settings, &r);
  settings.robust = false;
  const double flat = final_misalignment_db(&settings, &r);
  note("%.1f dB, and with a flat prior %.1f dB", ours, flat);
  EXPECT(ours < flat - 6, "too little was gained");
  room_free(&r);
}

static void a_cough_costs_only_its_own_frames(void) {
  const size_t starts[] = {1000, LENGTH / 2, LENGTH - 9000};
  const sysident_settings settings = settings_for(2, TAPS);
  for (size_t i = 0; i < COUNT_OF(starts); i++) {
    room r = room_with_noise(TAPS, LENGTH, 11);
    const double clean = final_misalignment_db(&settings, &r);
    add_noise(stream_part(r.s, starts[i], starts[i] + 8000), 1, 2, 0.9, &r.random);
    const double ours = final_misalignment_db(&settings, &r), batch = batch_misalignment_db(&r);
    EXPECT(ours < clean + 1.5 && ours < batch - 30, "at %zu: %.1f dB, clean %.1f, unweighted %.1f",
           starts[i], ours, clean, batch);
    room_free(&r);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(noise_and_sweeps_match_batch_least_squares),
      TEST_CASE(speech_and_music_match_batch_least_squares),
      TEST_CASE(the_first_word_after_a_pause_is_no_glitch),
      TEST_CASE(a_reading_converges_in_the_weak_bands_of_music),
      TEST_CASE(intervals_cover_the_taps_on_speech_in_coloured_noise),
      TEST_CASE(a_whole_room_is_as_good_as_theory_allows),
      TEST_CASE(coherence_is_the_share_that_is_explained),
      TEST_CASE(several_inputs_and_outputs_match_the_exact_engine),
      TEST_CASE(a_stream_that_is_cut_from_a_longer_one_is_fitted_exactly),
      TEST_CASE(a_band_that_was_hardly_played_does_not_fill_with_noise),
      TEST_CASE(a_cough_costs_only_its_own_frames),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
