/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Faults in an input, which the target does not answer, and real sounds that look like them. */
#include "rooms.h"

enum {
  TAPS = 500,
  LENGTH = 40000,
  UNSTORED_LENGTH = 600000, /* more than twice the frames that are kept */
};

/* Its weak bands, 45 dB down, are where a white fault outweighs all the rest. */
static room room_with_bass(size_t length, uint64_t run) {
  room r = room_new(TAPS, length, run);
  add_noise(r.s, 0, 1, 0.99, &r.random);
  record(&r, ROOM_NOISE);
  return r;
}

static double db_at(double lambda, const room *r) {
  sysident_settings settings = long_settings(2, r->taps);
  settings.tuning.lambda = lambda;
  return final_misalignment_db(&settings, r);
}

static void add_clicks(room *r, size_t first, size_t end, double rate, double size) {
  for (size_t t = first; t < end; t++)
    if (si_random_uniform(&r->random) < rate)
      *stream_at(r->s, t, 0) += si_random_uniform(&r->random) < 0.5 ? size : -size;
}

static void a_burst_costs_only_its_own_frames(void) {
  static const struct {
    size_t first, frames;
    double size;
  } bursts[] = {{20000, 100, 5},          {20000, 3000, 5},
                {20000, 3000, 2},         {10000, 10000, 5},
                {20000, 300, 1e6},        {0, 3000, 5},
                {LENGTH - 3700, 3000, 5}, {LENGTH - 3000, 3000, 5},
                {LENGTH - 3000, 3000, 2}, {0, 12000, 5}};
  for (size_t i = 0; i < 4 * COUNT_OF(bursts); i++) {
    const size_t first = bursts[i / 4].first;
    const double lambda = (double)(i % 2);
    room r = i % 4 < 2 ? room_with_bass(LENGTH, i) : room_with_noise(TAPS, LENGTH, i);
    const double clean = db_at(lambda, &r);
    add_noise(stream_part(r.s, first, first + bursts[i / 4].frames), 0, bursts[i / 4].size, 0,
              &r.random);
    const double db = db_at(lambda, &r);
    EXPECT(db < clean + 3, "burst %zu, run %zu: %.1f dB for %.1f", i / 4, i % 4, db, clean);
    room_free(&r);
  }
}

/* A reading lets refused frames in again, to judge them afresh. */
static void a_deafening_burst_in_the_target_costs_only_its_own_frames(void) {
  for (unsigned run = 0; run < 2; run++) {
    room r = room_with_bass(LENGTH, 200 + run);
    const double clean = db_at(run, &r);
    add_noise(stream_part(r.s, LENGTH - 5000, LENGTH - 3000), 1, 1e9, 0, &r.random);
    const double db = db_at(run, &r);
    EXPECT(db < clean + 3, "run %u: %.1f dB for %.1f", run, db, clean);
    room_free(&r);
  }
}

/* In so smooth an input, an abrupt cut would outweigh all that the weak bands get later. */
static void an_early_burst_does_not_hold_the_weak_bands(void) {
  for (unsigned run = 0; run < 6; run++) {
    room r = room_new(TAPS, LENGTH, 100 + run);
    add_noise(r.s, 0, 0.014, 0.99, &r.random);
    for (size_t t = 1; t < LENGTH; t++)
      *stream_at(r.s, t, 0) += 0.99 * *stream_at(r.s, t - 1, 0);
    add_noise(r.s, 0, 0.003, 0, &r.random);
    record(&r, 1e-3);
    add_noise(stream_part(r.s, 2000, 4000), 0, 1e3, 0, &r.random);
    const double db = db_at(1, &r);
    EXPECT(db < -28, "run %u: %.1f dB", run, db);
    room_free(&r);
  }
}

static void a_loud_passage_and_real_clicks_are_kept(void) {
  for (unsigned run = 0; run < 2; run++) {
    room r = room_new(TAPS, LENGTH, 40 + run);
    add_noise(r.s, 0, 1, 0.99, &r.random);
    if (run)
      add_clicks(&r, 0, LENGTH, 2e-3, 30);
    else
      add_noise(stream_part(r.s, 20000, 23000), 0, 5, 0, &r.random);
    record(&r, ROOM_NOISE);
    const double db = db_at(1, &r), batch = batch_misalignment_db(&r);
    EXPECT(db < batch + 0.5, "run %u: %.1f dB for %.1f", run, db, batch);
    room_free(&r);
  }
}

/* The target is as loud as before, as it is in a burst. */
static void a_late_fall_of_the_gain_is_no_burst(void) {
  room r = room_with_noise(TAPS, LENGTH, 42);
  for (size_t t = LENGTH - 8000; t < LENGTH; t++)
    *stream_at(r.s, t, 0) *= 5;
  for (size_t k = 0; k < TAPS; k++)
    r.response[k] /= 5;
  const double db = db_at(0, &r);
  EXPECT(db < -40, "%.1f dB", db);
  room_free(&r);
}

static void a_move_to_a_fainter_and_noisier_place_is_no_burst(void) {
  const size_t move = LENGTH - 14000;
  room r = room_with_noise(TAPS, LENGTH, 45), before = room_with_noise(TAPS, LENGTH, 46);
  for (size_t t = 0; t < move; t++) {
    *stream_at(r.s, t, 0) = *stream_at(before.s, t, 0);
    *stream_at(r.s, t, 1) = 2 * *stream_at(before.s, t, 1);
  }
  const double level = pow(10, power_db(stream_at(r.s, move, 1), LENGTH - move, 2) / 20);
  add_noise(stream_part(r.s, move, LENGTH), 1, 0.2 * level, 0, &r.random);
  const double db = db_at(0, &r);
  EXPECT(db < -15, "%.1f dB", db);
  room_free(&r);
  room_free(&before);
}

/* No one gain fits the frames since it began. */
static void a_fade_is_no_burst(void) {
  const size_t first = LENGTH - 12000, frames = 6000;
  room r = room_with_noise(TAPS, LENGTH, 44);
  for (size_t t = first; t < LENGTH; t++)
    *stream_at(r.s, t, 1) *= fmax(1 - 0.7 * (double)(t - first) / (double)frames, 0.3);
  for (size_t k = 0; k < TAPS; k++)
    r.response[k] *= 0.3;
  const double db = db_at(0, &r);
  EXPECT(db < 3, "%.1f dB, where the taps from before it have 7.4", db);
  room_free(&r);
}

/* The taps from before the fall predict too much for good. */
static void a_fall_of_the_gain_hides_no_later_burst(void) {
  room r = room_with_noise(TAPS, LENGTH, 43);
  for (size_t t = 0; t < 8000; t++)
    *stream_at(r.s, t, 1) *= 3;
  add_noise(stream_part(r.s, LENGTH - 3000, LENGTH), 0, 5, 0, &r.random);
  const double db = db_at(0, &r);
  EXPECT(db < -50, "%.1f dB", db);
  room_free(&r);
}

/* The harm is in the weak bands, and raises the errors little. Not every run shows it. */
static void most_bursts_are_found_in_loud_noise(void) {
  unsigned found = 0;
  for (unsigned run = 0; run < 12; run++) {
    room r = room_with_bass(LENGTH / 2, 80 + run);
    add_noise(r.s, 1, 0.25, 0, &r.random);
    add_noise(stream_part(r.s, 12000, 13000), 0, 5, 0, &r.random);
    found += db_at(1, &r) < -5;
    room_free(&r);
  }
  note("%u of 12", found);
  EXPECT(found >= 6, "%u of 12", found);
}

/* What a glitch hides of a white input is lost, and counts as noise. */
static void frequent_glitches_do_not_shrink_the_taps(void) {
  static const struct {
    size_t first;
    double rate, size;
  } glitches[] = {{0, 2e-3, 10}, {0, 2e-3, 1e3}, {0, 1e-2, 30}, {LENGTH / 2, 2e-3, 30}};
  for (size_t i = 0; i < 2 * COUNT_OF(glitches); i++) {
    const double rate = glitches[i / 2].rate;
    room r = i % 2 ? room_with_noise(TAPS, LENGTH, 50 + i) : room_with_bass(LENGTH, 50 + i);
    add_clicks(&r, glitches[i / 2].first, LENGTH, rate, glitches[i / 2].size);
    const double db = db_at((double)(i / 2 % 2), &r);
    EXPECT(db < (rate < 5e-3 ? -33 : -30), "glitches %zu, run %zu: %.1f dB", i / 2, i % 2, db);
    room_free(&r);
  }
}

/* Between tones the weak bands are so weak that the mean of its neighbours is still a glitch. */
static void glitches_are_bridged_in_the_colour_of_the_input(void) {
  room r = room_new(TAPS, LENGTH, 60);
  add_noise(r.s, 0, 0.01, 0, &r.random);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(r.s, t, 0) += sin(0.3 * (double)t) + sin(1.1 * (double)t);
  record(&r, 1e-3);
  *stream_at(r.s, 12000, 0) += 10;
  const double after_one = db_at(0, &r);
  EXPECT(after_one < -35, "%.1f dB after one", after_one);
  for (size_t t = 700; t < LENGTH - 4; t += 501)
    for (size_t k = 0; k <= t % 4; k++)
      *stream_at(r.s, t + k, 0) += 30;
  const double db = db_at(0, &r);
  EXPECT(db < -27, "%.1f dB", db);
  room_free(&r);
}

static void real_clicks_count_again_after_glitches(void) {
  room r = room_new(TAPS, UNSTORED_LENGTH / 2, 61);
  add_noise(r.s, 0, 0.1, 0, &r.random);
  add_clicks(&r, 280000, r.s.length, 2e-3, 30);
  record(&r, ROOM_NOISE);
  const double clean = db_at(0, &r);
  add_clicks(&r, 0, 10000, 2e-3, 3);
  const double db = db_at(0, &r);
  EXPECT(db < clean + 1, "%.1f dB for %.1f", db, clean);
  room_free(&r);
}

/* Only a fit that was harmed falls back on the stored frames. */
static void a_late_fault_that_does_no_harm_costs_no_history(void) {
  static const size_t late = UNSTORED_LENGTH - 20000;
  room r = room_with_noise(TAPS, UNSTORED_LENGTH, 62);
  const double most = ratio_db(ROOM_NOISE * ROOM_NOISE * TAPS, UNSTORED_LENGTH) + 1.5;
  *stream_at(r.s, late, 0) = 1e9;
  add_noise(stream_part(r.s, late + 5000, late + 6000), 0, 2, 0, &r.random);
  const double db = db_at(0, &r);
  EXPECT(db < most, "%.1f dB for %.1f", db, most);
  room_free(&r);
}

static void a_late_burst_is_left_out_of_the_stored_frames(void) {
  room r = room_with_bass(UNSTORED_LENGTH / 2, 63);
  const double clean = db_at(1, &r);
  add_noise(stream_part(r.s, r.s.length - 8000, r.s.length - 5000), 0, 30, 0, &r.random);
  const double db = db_at(1, &r);
  EXPECT(db < clean + 2, "%.1f dB for %.1f", db, clean);
  room_free(&r);
}

static void neither_cuts_nor_readings_change_what_is_made_of_faults(void) {
  const sysident_settings settings = long_settings(2, TAPS);
  const size_t cut = 777;
  room r = room_with_bass(LENGTH, 64);
  add_noise(stream_part(r.s, 12000, 14000), 0, 5, 0, &r.random);
  add_clicks(&r, 25000, LENGTH, 2e-3, 10);
  double *whole = process_afresh(&settings, r.s, LENGTH);
  sysident *ident = create(&settings);
  for (size_t t = 0; t + cut <= LENGTH; t += cut) {
    double *part = process_in_buffers(ident, stream_part(r.s, t, t + cut), 100);
    EXPECT(largest_difference(part, whole + t, cut) == 0, "from frame %zu", t);
    sysident_read_model(ident);
    free(part);
  }
  sysident_destroy(ident);
  free(whole);
  room_free(&r);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_burst_costs_only_its_own_frames),
      TEST_CASE(a_deafening_burst_in_the_target_costs_only_its_own_frames),
      TEST_CASE(an_early_burst_does_not_hold_the_weak_bands),
      TEST_CASE(a_loud_passage_and_real_clicks_are_kept),
      TEST_CASE(a_late_fall_of_the_gain_is_no_burst),
      TEST_CASE(a_move_to_a_fainter_and_noisier_place_is_no_burst),
      TEST_CASE(a_fade_is_no_burst),
      TEST_CASE(a_fall_of_the_gain_hides_no_later_burst),
      TEST_CASE(most_bursts_are_found_in_loud_noise),
      TEST_CASE(frequent_glitches_do_not_shrink_the_taps),
      TEST_CASE(glitches_are_bridged_in_the_colour_of_the_input),
      TEST_CASE(real_clicks_count_again_after_glitches),
      TEST_CASE(a_late_fault_that_does_no_harm_costs_no_history),
      TEST_CASE(a_late_burst_is_left_out_of_the_stored_frames),
      TEST_CASE(neither_cuts_nor_readings_change_what_is_made_of_faults),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
