/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The exact engine's ordeals, and changes of plant, for the long engine. */
#include "rooms.h"

enum {
  TAPS = 500,
  TRAINING = 20000,
  ORDEAL = 200000,
  LENGTH = 60000,
};

static void expect_recovery(const char *name, const room *r, double lambda, size_t back) {
  sysident_settings settings = long_settings(2, TAPS);
  settings.tuning.lambda = lambda;
  sysident *ident = create(&settings);
  double *residual = process_in_buffers(ident, r->s, 480);
  const double at_once = attenuation_over(r->s, residual, back, 1000);
  const double later = attenuation_over(r->s, residual, r->s.length - 1000, 1000);
  EXPECT(all_finite(residual, r->s.length) && at_once > 25 && later > 38,
         "%s, lambda %g: %.1f dB on return, %.1f dB later", name, lambda, at_once, later);
  free(residual);
  sysident_destroy(ident);
}

static void the_model_outlasts_inputs_that_teach_nothing(void) {
  static const struct {
    const char *name;
    double level, frequency, dither, noise, scale;
  } ordeals[] = {
      {"silence", .noise = ROOM_NOISE, .scale = 1e-6},
      {"digital silence", .scale = 1},
      {"tone", 1, 0.3, 0, ROOM_NOISE, 1e6},
      {"noiseless tone", 1, 0.3, .scale = 1},
      {"DC", 1, 0, 0, ROOM_NOISE, 1e-12},
      {"pause", 0, 0, 1e-4, ROOM_NOISE, 1e12},
  };
  const size_t back = TRAINING + ORDEAL;
  for (size_t i = 0; i < COUNT_OF(ordeals); i++) {
    room r = room_new(TAPS, back + TRAINING, i);
    for (size_t t = 0; t < r.s.length; t++) {
      const double white = si_random_normal(&r.random), noise = si_random_normal(&r.random);
      const double tone = ordeals[i].level * cos(ordeals[i].frequency * (double)t);
      const bool during = t >= TRAINING && t < back;
      *stream_at(r.s, t, 0) =
          ordeals[i].scale * (during ? tone + ordeals[i].dither * white : white);
      *stream_at(r.s, t, 1) = ordeals[i].scale * noise * (during ? ordeals[i].noise : ROOM_NOISE);
    }
    record(&r, 0);
    expect_recovery(ordeals[i].name, &r, 0, back);
    expect_recovery(ordeals[i].name, &r, 1 - 1.0 / (16 * TAPS), back);
    room_free(&r);
  }
}

static void one_wild_value_does_no_harm(void) {
  const double values[] = {1e3, 1e9, NAN, INFINITY};
  const size_t places[] = {10, 700, TRAINING};
  const sysident_settings settings = long_settings(2, TAPS);
  room r = room_with_noise(TAPS, LENGTH, 10);
  const double clean = final_misalignment_db(&settings, &r);
  for (size_t i = 0; i < 2 * COUNT_OF(values) * COUNT_OF(places); i++) {
    const size_t place = places[i / 2 % COUNT_OF(places)];
    double *sample = stream_at(r.s, place, i % 2), held = *sample;
    *sample = values[i / 2 / COUNT_OF(places)];
    const double db = final_misalignment_db(&settings, &r);
    EXPECT(db < clean + 1, "%g in channel %zu at %zu: %.1f dB for %.1f", *sample, i % 2, place, db,
           clean);
    *sample = held;
  }
  room_free(&r);
}

static void a_sudden_sound_is_no_wild_value(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  const size_t onset = 4100;
  room r = room_new(TAPS, onset + (size_t)3 * TAPS, 12);
  for (size_t t = 0; t < onset + 100; t++)
    *stream_at(r.s, t, 0) = (t < onset ? 1e-3 : 1) * si_random_normal(&r.random);
  record(&r, 1e-4);
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < -55, "%.1f dB", db);
  room_free(&r);
}

static void impulses_and_gaps_cost_only_their_own_frames(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  room r = room_with_noise(TAPS, LENGTH, 11);
  const double clean = final_misalignment_db(&settings, &r);
  for (size_t t = 0; t < LENGTH; t += 37)
    *stream_at(r.s, t, 1) += 100 * si_random_normal(&r.random);
  for (size_t t = 3000; t < LENGTH; t += 5000)
    *stream_at(r.s, t, 0) = *stream_at(r.s, t + 1000, 1) = NAN;
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < clean + 1.5, "%.1f dB for %.1f", db, clean);
  room_free(&r);
}

static void a_long_dropout_does_not_hold_the_taps(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  for (unsigned run = 0; run < 4; run++) {
    room r = room_with_noise(TAPS, ORDEAL + TRAINING, 30 + run);
    for (size_t t = run < 2 ? 0 : TAPS; t < ORDEAL; t++)
      *stream_at(r.s, t, run % 2) = NAN;
    sysident *ident = create(&settings);
    learn(ident, r.s);
    const sysident_model *model = sysident_read_model(ident);
    const double db = misalignment_db(model->coefficients, r.response, TAPS);
    const double ratio = model->std_errors[0] * sqrt(TRAINING) / ROOM_NOISE;
    EXPECT(db < -54 && fabs(ratio - 1) < 0.25, "run %u: %.1f dB, errors %.2f times the true", run,
           db, ratio);
    sysident_destroy(ident);
    room_free(&r);
  }
}

static void short_stretches_between_dropouts_are_learnt(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  room r = room_with_noise(TAPS, ORDEAL, 34);
  for (size_t t = 0; t < ORDEAL; t++)
    if (t % 2000 < 1600)
      *stream_at(r.s, t, 1) = NAN;
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < -50, "%.1f dB", db);
  room_free(&r);
}

static void lost_packets_do_not_shrink_the_taps(void) {
  static const size_t packets[] = {20, 160, 960};
  const sysident_settings settings = long_settings(2, TAPS);
  for (size_t i = 0; i < COUNT_OF(packets); i++) {
    room r = room_with_noise(TAPS, LENGTH, 40 + i);
    const double clean = final_misalignment_db(&settings, &r);
    for (size_t t = 0; t < LENGTH; t++)
      if (t / packets[i] % 4 == 1)
        *stream_at(r.s, t, 1) = 0;
    const double db = final_misalignment_db(&settings, &r);
    EXPECT(db < clean + 4, "packets of %zu: %.1f dB for %.1f", packets[i], db, clean);
    room_free(&r);
  }
}

/* The input repeats a value now and then, a packet outlasts the model, and the noise hides it from
 * the weights. */
static void lost_packets_are_told_in_a_short_model_of_quantised_input(void) {
  const size_t taps = 200, packet = 960;
  const sysident_settings settings = long_settings(2, taps);
  room r = room_new(taps, LENGTH, 43);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(r.s, t, 0) = round(8 * si_random_normal(&r.random)) / 8;
  record(&r, 1);
  const double clean = final_misalignment_db(&settings, &r);
  for (size_t t = 0; t < LENGTH; t++)
    if (t / packet % 4 == 1)
      *stream_at(r.s, t, 1) = 0;
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < clean + 4, "%.1f dB for %.1f", db, clean);
  room_free(&r);
}

static void a_coarse_quantiser_makes_no_dropouts(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  const double step = 4;
  room r = room_with_noise(TAPS, LENGTH, 48);
  add_noise(r.s, 1, step / 3, 0, &r.random);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(r.s, t, 1) = step * round(*stream_at(r.s, t, 1) / step);
  const double db = final_misalignment_db(&settings, &r), batch = batch_misalignment_db(&r);
  EXPECT(db < batch + 1, "%.1f dB for %.1f", db, batch);
  room_free(&r);
}

/* The model has explained nothing, so it cannot doubt the input. */
static void a_first_click_out_of_the_noise_is_no_wild_value(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  room r = room_new(TAPS, TRAINING, 49);
  add_noise(r.s, 0, 1e-4, 0, &r.random);
  *stream_at(r.s, TRAINING / 2, 0) = 1;
  record(&r, 1e-3);
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < -30, "%.1f dB", db);
  room_free(&r);
}

/* A young model still expects errors in step with the target. */
static void early_outliers_are_refused_at_once_and_counted(void) {
  const size_t first = 2600, count = 30, after = 1500;
  const sysident_settings settings = long_settings(2, TAPS);
  for (unsigned run = 0; run < 6; run++) {
    room r = room_new(TAPS, first + count + after, 70 + run);
    add_noise(r.s, 0, 1, 0.9, &r.random);
    record(&r, ROOM_NOISE);
    for (size_t t = first; t < first + count; t++)
      *stream_at(r.s, t, 1) += si_random_uniform(&r.random) < 0.5 ? 1e6 : -1e6;
    sysident *ident = create(&settings);
    double *residual = process_in_buffers(ident, r.s, 480);
    const double db = attenuation_over(r.s, residual, first + count, after);
    const uint64_t outliers = sysident_read_counts(ident).outliers;
    EXPECT(db > 30 && outliers >= count && outliers < 5 * count, "run %u: %.1f dB, %d outliers",
           run, db, (int)outliers);
    free(residual);
    sysident_destroy(ident);
    room_free(&r);
  }
}

static void a_burst_in_the_input_does_not_hold_the_taps_at_zero(void) {
  static const struct {
    size_t first, frames;
    double size;
  } bursts[] = {{TRAINING, 100, 1e3}, {TRAINING, 5000, 30}, {0, 5000, 1e6}};
  const sysident_settings settings = long_settings(2, TAPS);
  for (size_t i = 0; i < COUNT_OF(bursts); i++) {
    room r = room_with_noise(TAPS, LENGTH, 44 + i);
    const double clean = final_misalignment_db(&settings, &r);
    for (size_t t = 0; t < bursts[i].frames; t++)
      *stream_at(r.s, bursts[i].first + t, 0) = bursts[i].size * si_random_normal(&r.random);
    const double db = final_misalignment_db(&settings, &r);
    EXPECT(db < clean + 5, "burst %zu: %.1f dB for %.1f", i, db, clean);
    room_free(&r);
  }
}

static void a_noiseless_click_gives_the_response(void) {
  enum {
    CLICK = 3000,
    DELAY = 100,
    RINGING = 20
  };
  const sysident_settings settings = long_settings(2, TAPS);
  room r = room_new(TAPS, TRAINING, 47);
  *stream_at(r.s, CLICK, 0) = 1;
  for (size_t j = 0; j < TAPS; j++) {
    r.response[j] *= j >= DELAY && j < DELAY + RINGING;
    *stream_at(r.s, CLICK + j, 1) = r.response[j];
  }
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < -80, "%.1f dB", db);
  room_free(&r);
}

/* The fit that leaves out the first frames has little or none of the input. A length that is a
 * power of 2 gives it a first block of one frame. */
static void a_noiseless_burst_from_the_first_frame_gives_the_response(void) {
  static const size_t delays[] = {0, 500, 1000, 1900}, bursts[] = {50, 500, 1500, 2300};
  const size_t taps = 2048, ringing = 100;
  const sysident_settings settings = long_settings(2, taps);
  for (size_t i = 0; i < COUNT_OF(delays) * COUNT_OF(bursts); i++) {
    const size_t delay = delays[i / COUNT_OF(bursts)], burst = bursts[i % COUNT_OF(bursts)];
    room r = room_new(taps, TRAINING, 50 + i);
    for (size_t j = 0; j < taps; j++)
      r.response[j] *= j >= delay && j < delay + ringing;
    add_noise(stream_part(r.s, 0, burst), 0, 1, 0, &r.random);
    add_filtered(r.s, 0, 1, r.response, taps, 0, burst + taps);
    const double db = final_misalignment_db(&settings, &r);
    EXPECT(db < -150, "%zu frames, %zu late: %.1f dB", burst, delay, db);
    room_free(&r);
  }
}

static void frequent_impulses_do_not_pass_for_noise(void) {
  static const size_t shapes[][2] = {{40, 8000}, {TAPS, TRAINING}};
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    const sysident_settings settings = long_settings(2, shapes[i][0]);
    room r = room_with_noise(shapes[i][0], shapes[i][1], 14 + i);
    const double clean = final_misalignment_db(&settings, &r);
    for (size_t t = 0; t < r.s.length; t++)
      if (si_random_uniform(&r.random) < 0.1)
        *stream_at(r.s, t, 1) += 20 * si_random_normal(&r.random);
    sysident *ident = create(&settings);
    learn(ident, r.s);
    const sysident_model *model = sysident_read_model(ident);
    const double db = misalignment_db(model->coefficients, r.response, r.taps);
    EXPECT(db < clean + 3 && model->noise[0] < 1.1 * ROOM_NOISE,
           "%zu taps: %.1f dB for %.1f, in noise of %g", r.taps, db, clean, model->noise[0]);
    sysident_destroy(ident);
    room_free(&r);
  }
}

static void a_change_of_path_is_followed_unless_all_is_to_be_fitted(void) {
  room r = room_new(TAPS, LENGTH, 12);
  double *before = fading_response(TAPS, ROOM_FALL_DB, &r.random);
  add_noise(r.s, 0, 1, 0, &r.random);
  add_noise(r.s, 1, ROOM_NOISE, 0, &r.random);
  add_convolved(r.s, 0, 1, before, TAPS, 0, LENGTH / 2);
  add_convolved(r.s, 0, 1, r.response, TAPS, LENGTH / 2, LENGTH);
  sysident_settings settings = long_settings(2, TAPS);
  sysident *ident = create(&settings);
  double *residual = process_in_buffers(ident, r.s, 480);
  const double soon = attenuation_over(r.s, residual, LENGTH / 2 + 6 * TAPS, TAPS);
  const double db = misalignment_db(sysident_read_model(ident)->coefficients, r.response, TAPS);
  EXPECT(soon > 30 && db < -56, "%.1f dB after six lengths, and taps at %.1f dB", soon, db);
  EXPECT(sysident_read_counts(ident).changes == 1, "changes were miscounted");

  settings.tuning.lambda = 1;
  for (size_t k = 0; k < TAPS; k++)
    r.response[k] = (r.response[k] + before[k]) / 2;
  const double whole = final_misalignment_db(&settings, &r);
  EXPECT(whole < -15, "lambda=1 is %.1f dB from the mean of the two", whole);
  sysident_destroy(ident);
  free(residual);
  free(before);
  room_free(&r);
}

/* A microphone that opens late, or is muted for a while; to digital silence, or to its own noise.
 * The first streams are so long that a reading cannot go back to their start.
 */
static void a_microphone_that_comes_back_is_followed(void) {
  static const struct {
    size_t from, to, length;
    double gain;
  } mutes[] = {{0, 40000, 300000, 0},
               {0, 5000, 300000, 1e-4},
               {128000, 176000, 256000, 0},
               {3000, 200000, 260000, 0}};
  const size_t taps = 1300;
  const sysident_settings settings = long_settings(2, taps);
  for (size_t i = 0; i < COUNT_OF(mutes); i++) {
    const size_t length = mutes[i].length;
    room r = room_with_noise(taps, length, 20 + i);
    const double clean = final_misalignment_db(&settings, &r);
    for (size_t t = mutes[i].from; t < mutes[i].to; t++)
      *stream_at(r.s, t, 1) = mutes[i].gain * si_random_normal(&r.random);
    const double db = final_misalignment_db(&settings, &r);
    const double lost = -10 * log10(1 - (double)mutes[i].to / (double)length);
    EXPECT(db < clean + lost + 1.5, "muted from %zu to %zu: %.1f dB for %.1f", mutes[i].from,
           mutes[i].to, db, clean);
    room_free(&r);
  }
}

static void a_drifting_path_shortens_the_memory(void) {
  room r = room_with_noise(TAPS, ORDEAL, 13);
  for (size_t t = 0; t < ORDEAL; t++)
    *stream_at(r.s, t, 1) *= 1 + 0.2 * ((double)t / ORDEAL - 1);
  const sysident_settings settings = long_settings(2, TAPS);
  sysident *ident = create(&settings);
  learn(ident, r.s);
  const sysident_model *model = sysident_read_model(ident);
  const double db = misalignment_db(model->coefficients, r.response, TAPS);
  EXPECT(model->memory > 0 && db < -35, "memory %.0f, %.1f dB, where none gives -20", model->memory,
         db);
  sysident_destroy(ident);
  room_free(&r);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(the_model_outlasts_inputs_that_teach_nothing),
      TEST_CASE(one_wild_value_does_no_harm),
      TEST_CASE(a_sudden_sound_is_no_wild_value),
      TEST_CASE(impulses_and_gaps_cost_only_their_own_frames),
      TEST_CASE(a_long_dropout_does_not_hold_the_taps),
      TEST_CASE(short_stretches_between_dropouts_are_learnt),
      TEST_CASE(lost_packets_do_not_shrink_the_taps),
      TEST_CASE(lost_packets_are_told_in_a_short_model_of_quantised_input),
      TEST_CASE(a_coarse_quantiser_makes_no_dropouts),
      TEST_CASE(a_first_click_out_of_the_noise_is_no_wild_value),
      TEST_CASE(early_outliers_are_refused_at_once_and_counted),
      TEST_CASE(a_burst_in_the_input_does_not_hold_the_taps_at_zero),
      TEST_CASE(a_noiseless_click_gives_the_response),
      TEST_CASE(a_noiseless_burst_from_the_first_frame_gives_the_response),
      TEST_CASE(frequent_impulses_do_not_pass_for_noise),
      TEST_CASE(a_change_of_path_is_followed_unless_all_is_to_be_fitted),
      TEST_CASE(a_microphone_that_comes_back_is_followed),
      TEST_CASE(a_drifting_path_shortens_the_memory),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
