/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Modes keep their indices and their models through absence, pauses and faults, and changes of
 * plant or noise are followed. */
#include "expect.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

enum {
  TAPS = 16,
  DWELL = 400,
  LESSON = 9 * DWELL,
  PAUSE = 1000000
};

#define NOISE 0.01

/* Filters that a test plays input through, one stretch after another. */
typedef struct {
  si_random random;
  double *responses[4];
  int indices[3]; /* that the first three were given */
  double scale;
  double history[TAPS];
  sysident *labeller, *filter; /* alike but for their output */
} test_rig;

typedef enum {
  WHITE,
  SILENCE,
  NOISY_SILENCE,
  FAINT,
  ALL_FAINT,
  TONE,
  DC,
  INPUT_KINDS
} input_kind;

typedef struct {
  input_kind input;
  unsigned response;
  size_t length;
  double noise; /* 0: the usual */
  double fault; /* replaces one value, unless 0 */
  unsigned channel;
} stretch_spec;

typedef struct {
  int label;          /* the commonest */
  double share;       /* of frames that have it */
  double attenuation; /* dB */
} outcome;

static test_rig rig_new(uint64_t seed, unsigned modes, double scale, bool intercept) {
  test_rig made = {.random = {varied_seed(seed)}, .scale = scale};
  for (size_t k = 0; k < COUNT_OF(made.responses); k++)
    made.responses[k] = random_response(TAPS, &made.random);
  sysident_settings settings = settings_for(2, TAPS);
  settings.layout.intercept = intercept;
  settings.switching.enabled = true;
  settings.switching.modes = modes;
  made.filter = create(&settings);
  settings.output = SYSIDENT_OUTPUT_MODE;
  made.labeller = create(&settings);
  return made;
}

static void rig_free(test_rig *rig) {
  for (size_t k = 0; k < COUNT_OF(rig->responses); k++)
    free(rig->responses[k]);
  sysident_destroy(rig->labeller);
  sysident_destroy(rig->filter);
}

/* Uniform, since that is quick to draw, and of unit variance. */
static double draw(test_rig *rig) {
  return sqrt(12) * (si_random_uniform(&rig->random) - 0.5);
}

static stream make_stretch(test_rig *rig, stretch_spec stretch) {
  const stream s = stream_new(stretch.length, 2);
  const double usual = stretch.input == SILENCE     ? 0
                       : stretch.input == ALL_FAINT ? 1e-4 * NOISE
                                                    : NOISE;
  for (size_t t = 0; t < s.length; t++) {
    const double white = draw(rig);
    const double inputs[INPUT_KINDS] = {[WHITE] = white,
                                        [FAINT] = 1e-4 * white,
                                        [ALL_FAINT] = 1e-4 * white,
                                        [DC] = 1,
                                        [TONE] = stretch.input == TONE ? sin(0.3 * (double)t) : 0};
    memmove(rig->history + 1, rig->history, (TAPS - 1) * sizeof(double));
    rig->history[0] = inputs[stretch.input];
    double y = (stretch.noise ? stretch.noise : usual) * draw(rig);
    for (size_t i = 0; i < TAPS; i++)
      y += rig->responses[stretch.response][i] * rig->history[i];
    *stream_at(s, t, 0) = rig->scale * rig->history[0];
    *stream_at(s, t, 1) = rig->scale * y;
  }
  if (stretch.fault != 0)
    *stream_at(s, s.length / 2, stretch.channel) = stretch.fault;
  return s;
}

static outcome play(test_rig *rig, stretch_spec stretch) {
  const stream s = make_stretch(rig, stretch);
  double *labels = process_in_buffers(rig->labeller, s, s.length);
  double *residual = process_in_buffers(rig->filter, s, s.length);
  EXPECT(all_finite(residual, s.length), "the residual is not finite");
  double shares[SYSIDENT_MAX_MODES + 1] = {0};
  outcome result = {.attenuation =
                        power_db(s.frames + 1, s.length, 2) - power_db(residual, s.length, 1)};
  for (size_t t = 0; t < s.length; t++) {
    const double share = shares[(int)labels[t] + 1] += 1.0 / (double)s.length;
    result.label = share > result.share ? (int)labels[t] : result.label;
    result.share = fmax(share, result.share);
  }
  free(labels);
  free(residual);
  free(s.frames);
  return result;
}

static void teach(test_rig *rig, unsigned modes) {
  for (unsigned turn = 0; turn < LESSON / DWELL; turn++)
    rig->indices[turn % modes] =
        play(rig, (stretch_spec){.response = turn % modes, .length = DWELL}).label;
}

/* Whether there are just so many modes, each still under its index and ready at once. */
static bool knows(test_rig *rig, unsigned modes) {
  bool known = sysident_read_model(rig->filter)->modes == modes;
  for (unsigned k = 0; k < modes; k++) {
    const outcome heard = play(rig, (stretch_spec){.response = k, .length = 100});
    known &= heard.label == rig->indices[k] && heard.share > 0.9 && heard.attenuation > 25;
  }
  return known;
}

static bool follows_a_new_plant(test_rig *rig) {
  play(rig, (stretch_spec){.response = 3, .length = 2000});
  const outcome heard = play(rig, (stretch_spec){.response = 3, .length = 500});
  return heard.label >= 0 && heard.share > 0.99 && heard.attenuation > 35;
}

static void a_mode_returns_under_its_old_index(void) {
  unsigned known = 0;
  for (unsigned seed = 0; seed < 100; seed++) {
    test_rig rig = rig_new(FIRST_SEED + seed, 0, 1, false);
    rig.indices[0] = play(&rig, (stretch_spec){.response = 0, .length = DWELL}).label;
    for (unsigned turn = 0; turn < 4; turn++)
      rig.indices[1 + turn % 2] =
          play(&rig, (stretch_spec){.response = 1 + turn % 2, .length = 1000}).label;
    known += knows(&rig, 3);
    rig_free(&rig);
  }
  note("%u of 100 runs", known);
  EXPECT(known >= 98, "too few");
}

static void pauses_neither_create_nor_destroy_a_mode(void) {
  const double scales[] = {1, 1e-6, 1e6};
  for (input_kind input = SILENCE; input < INPUT_KINDS; input++) {
    for (unsigned run = 0; run < 6; run++) {
      const unsigned modes = run == 4 ? 1 : 3;
      test_rig rig = rig_new(FIRST_SEED + run, run >= 4 ? modes : 0, scales[run % 3], run == 3);
      teach(&rig, modes);
      play(&rig, (stretch_spec){.input = input, .length = run ? PAUSE / 20 : PAUSE});
      EXPECT(knows(&rig, modes), "input %d, run %u: the modes have changed", input, run);
      EXPECT(follows_a_new_plant(&rig), "input %d, run %u: a new plant is not followed", input,
             run);
      rig_free(&rig);
    }
  }
}

static void a_stream_may_begin_with_a_pause(void) {
  for (input_kind input = SILENCE; input < INPUT_KINDS; input++) {
    /* A few faint frames fit any model, and could become a mode beside the loud ones. */
    for (unsigned run = 0; run < (input == ALL_FAINT ? 16 : 4); run++) {
      test_rig rig = rig_new(FIRST_SEED + run, 0, 1, run % 2);
      play(&rig, (stretch_spec){.input = input, .length = run / 2 == 1 ? 20000 : 200});
      teach(&rig, 3);
      EXPECT(knows(&rig, 3), "input %d, run %u: %u modes", input, run,
             sysident_read_model(rig.filter)->modes);
      rig_free(&rig);
    }
  }
}

static void one_wild_value_harms_nothing(void) {
  const double faults[] = {NAN, INFINITY, 1e30, 1e8, 1e3};
  for (unsigned run = 0; run < 4 * COUNT_OF(faults); run++) {
    test_rig rig = rig_new(FIRST_SEED + run, 0, 1, false);
    const stretch_spec faulty = {.length = 60, .fault = faults[run / 4], .channel = run % 2};
    const bool at_the_start = run / 2 % 2;
    if (at_the_start)
      play(&rig, faulty);
    teach(&rig, 3);
    if (!at_the_start)
      play(&rig, faulty);
    teach(&rig, 3);
    EXPECT(knows(&rig, 3) && follows_a_new_plant(&rig), "%g in channel %u%s", faulty.fault,
           faulty.channel, at_the_start ? " at the start" : "");
    rig_free(&rig);
  }
}

/* Were its leap taken for the usual step, all that follows would be a pause, and go uncounted. */
static void frames_after_a_wild_value_still_count(void) {
  for (unsigned run = 0; run < 20; run++) {
    test_rig rig = rig_new(FIRST_SEED + run, 0, 1, false);
    if (run % 2) /* so that the value does no harm in the last tap */
      rig.responses[0][TAPS - 1] = 0;
    teach(&rig, 2);
    play(&rig, (stretch_spec){.length = 60, .fault = run % 2 ? 700 : 1e8});
    play(&rig, (stretch_spec){.response = 1, .length = LESSON});
    const double share = sysident_read_model(rig.filter)->occupancy[rig.indices[1]];
    EXPECT(share > 0.7, "run %u: an occupancy of %.2f", run, share);
    rig_free(&rig);
  }
}

static void a_change_of_noise_is_no_new_mode_and_locks_nothing_out(void) {
  const double noises[] = {0.1, 0.3, 1e-4};
  for (unsigned run = 0; run < 4 * COUNT_OF(noises); run++) {
    const unsigned given = run % 2;
    test_rig rig = rig_new(FIRST_SEED + run, given, 1, false);
    const stretch_spec changed = {.length = 3000, .noise = noises[run / 4]};
    teach(&rig, 1);
    play(&rig, changed);
    const outcome heard = play(&rig, changed);
    EXPECT(heard.label == 0 && heard.share > 0.98, "noise %g, modes=%u: label %d on %.2f",
           changed.noise, given, heard.label, heard.share);
    play(&rig, (stretch_spec){.length = 3000});
    EXPECT(knows(&rig, 1), "noise %g, modes=%u: lost afterwards", changed.noise, given);
    rig_free(&rig);
  }
}

static void the_absent_mode_is_replaced_at_capacity(void) {
  test_rig rig = rig_new(FIRST_SEED, 2, 1, false);
  teach(&rig, 2);
  for (unsigned turn = 0; turn < 10; turn++)
    play(&rig, (stretch_spec){.response = turn % 2 ? 2 : 0, .length = DWELL});
  EXPECT(play(&rig, (stretch_spec){.response = 0, .length = DWELL}).label == 0,
         "the first has moved");
  EXPECT(play(&rig, (stretch_spec){.response = 2, .length = DWELL}).label == 1,
         "the third has no place");
  rig_free(&rig);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(a_mode_returns_under_its_old_index),
      TEST_CASE(pauses_neither_create_nor_destroy_a_mode),
      TEST_CASE(a_stream_may_begin_with_a_pause),
      TEST_CASE(one_wild_value_harms_nothing),
      TEST_CASE(frames_after_a_wild_value_still_count),
      TEST_CASE(a_change_of_noise_is_no_new_mode_and_locks_nothing_out),
      TEST_CASE(the_absent_mode_is_replaced_at_capacity),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
