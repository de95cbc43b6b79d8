/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What `suppression` adds to the linear stage. The network was trained on none of these talkers. */
#include "cancellers.h"
#include "expect.h"
#include "recordings.h"

#include <stdlib.h>

enum {
  RATE = 16000,
  SECONDS = 6,
  LOUDSPEAKER_CORNER_HZ = 100,
  /* Against the linear stage, in true attenuation. */
  LEAST_GAIN_DB = 10,
  MOST_HARM_DB = 3,
};

static const unsigned rates[] = {8000, 11025, 16000, 22050, 32000, 44100, 48000};

/* Saturation makes infrasound, which no loudspeaker radiates. */
static stream distorted_echo(stream far, unsigned rate, uint64_t seed) {
  const stream played = copy_of(far);
  const stream room = synthetic_room(rate, 0.25, seed);
  double low = 0;
  for (size_t i = 0; i < played.length; i++) {
    played.frames[i] = tanh(8 * played.frames[i]) / 8 - low;
    low += played.frames[i] * 2 * M_PI * LOUDSPEAKER_CORNER_HZ / rate;
  }
  const stream echo = convolved(played, room);
  free(played.frames);
  free(room.frames);
  return echo;
}

/* A loudspeaker that saturates, with the background 60 dB below it. */
static scene distorted_scene(unsigned rate, uint64_t seed) {
  scene s = synthetic_scene(rate, SECONDS, seed);
  switch_echo(&s, 0, distorted_echo(s.far, rate, seed));
  scale_by(s.local, 0.1);
  return s;
}

static void add_talker(scene *s, uint64_t seed) {
  const stream near = synthetic_talker(s->rate, SECONDS, seed);
  mix_into(s->local, near);
  free(near.frames);
}

static stream output_of(const scene *s, double suppression) {
  const stream microphone = microphone_of(s);
  sysident_echo_settings settings = echo_settings_for(s->rate, s->far, microphone);
  settings.tuning.suppression = suppression;
  const stream output = cancel_with_settings(&settings, s->far, microphone);
  free(microphone.frames);
  return output;
}

/* True attenuation over the second half. */
static double attenuation(const scene *s, double suppression) {
  const stream output = output_of(s, suppression);
  const double half = (double)output.length / s->rate / 2;
  const double found = ratio_to_error(s->echo, output, s->local, s->rate, half, INFINITY);
  free(output.frames);
  return found;
}

static void expect_gain(const char *what, const scene *s, double least) {
  const double linear = attenuation(s, 0);
  const double suppressing = attenuation(s, 1);
  note("%s at %u Hz: %.1f dB linear, %.1f dB suppressing", what, s->rate, linear, suppressing);
  EXPECT(suppressing >= linear + least, "%s at %u Hz: wanted %+.0f dB", what, s->rate, least);
}

static void removes_distortion_and_spares_a_talker_at_every_rate(void) {
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    scene s = distorted_scene(rates[i], i);
    expect_gain("far end", &s, LEAST_GAIN_DB);
    add_talker(&s, 10 + i);
    expect_gain("double talk", &s, -MOST_HARM_DB);
    scene_free(&s);
  }
}

static void is_graded(void) {
  static const double strengths[] = {0, 0.2, 0.35, 0.5, 1};
  scene s = distorted_scene(RATE, 20);
  double before = -INFINITY;
  for (size_t i = 0; i < COUNT_OF(strengths); i++) {
    const double found = attenuation(&s, strengths[i]);
    note("%.1f dB at %g", found, strengths[i]);
    EXPECT(found > before + 1, "%g does no more than a lower setting", strengths[i]);
    before = found;
  }
  scene_free(&s);
}

static void leaves_no_trace_once_it_is_off(void) {
  scene s = distorted_scene(RATE, 30);
  const stream linear = output_of(&s, 0);
  const stream signal = microphone_of(&s);
  sysident_echo_settings settings = echo_settings_for(RATE, s.far, signal);
  settings.tuning.suppression = 1;
  sysident_echo *echo = create_echo(&settings);
  const size_t half = signal.length / 2;
  sysident_echo_process(echo, signal.frames, s.far.frames, half, signal.frames);
  settings.tuning.suppression = 0;
  sysident_echo_tune(echo, &settings.tuning, NULL);
  sysident_echo_process(echo, signal.frames + half, s.far.frames + half, half,
                        signal.frames + half);
  const size_t latency = sysident_echo_latency(echo);
  EXPECT(largest_difference(signal.frames + half + latency, linear.frames + half, half - latency) ==
             0,
         "the output is not the linear stage's");
  sysident_echo_destroy(echo);
  free(linear.frames);
  free(signal.frames);
  scene_free(&s);
}

/* The distortion is 15 dB above this background, so that most of both is taken away. */
static void comfort_noise_stands_in_for_the_background(void) {
  for (size_t i = 0; i < COUNT_OF(rates); i += 2) {
    scene s = distorted_scene(rates[i], 40 + i);
    scale_by(s.local, 10);
    const stream output = output_of(&s, 1);
    const double background = power_db(s.local.frames, s.local.length, 1);
    const size_t span = s.rate / 20;
    double least = INFINITY;
    for (size_t at = s.rate; at + span <= output.length; at += span)
      least = fmin(least, power_db(output.frames + at, span, 1) - background);
    note("at %u Hz the background dips to %.1f dB", s.rate, least);
    EXPECT(least > -8 && least < 0, "comfort noise is not a little below the background");
    free(output.frames);
    scene_free(&s);
  }
}

static void scale_scene(scene *s, double far, double microphone) {
  scale_by(s->far, far);
  scale_by(s->echo, microphone);
  scale_by(s->local, microphone);
}

static void serves_quiet_and_loud_calls(void) {
  static const struct {
    double far, microphone;
  } levels[] = {{0.03, 0.03}, {1, 0.03}, {0.1, 1}, {1000, 1000}};
  for (size_t i = 0; i < COUNT_OF(levels); i++) {
    scene s = distorted_scene(RATE, 50);
    scale_scene(&s, levels[i].far, levels[i].microphone);
    expect_gain("far end", &s, LEAST_GAIN_DB);
    scale_scene(&s, 1 / levels[i].far, 1 / levels[i].microphone);
    add_talker(&s, 51);
    scale_scene(&s, levels[i].far, levels[i].microphone);
    expect_gain("double talk", &s, -MOST_HARM_DB);
    scene_free(&s);
  }
}

/* The linear stage learns differently on each, so they all start from one state and keep it. */
static void instruction_sets_agree(void) {
  scene s = distorted_scene(RATE, 55);
  add_talker(&s, 56);
  const stream microphone = microphone_of(&s);
  sysident_echo_settings settings = echo_settings_for(RATE, s.far, microphone);
  settings.tuning.suppression = 1;
  sysident_echo *taught = create_echo(&settings);
  free(cancel_with(taught, s.far, microphone, RATE).frames);
  const size_t size = sysident_echo_save(taught, NULL, 0);
  void *state = allocate(size, 1);
  sysident_echo_save(taught, state, size);

  settings.tuning.adapt = false;
  stream first = {0};
  for (settings.isa = SYSIDENT_ISA_BASELINE; settings.isa <= SYSIDENT_ISA_AVX512; settings.isa++) {
    if (!sysident_isa_available(settings.isa))
      continue;
    sysident_echo *echo = create_echo(&settings);
    EXPECT(sysident_echo_load(echo, state, size, NULL) == SYSIDENT_OK, "the state is refused");
    const stream output = cancel_with(echo, s.far, microphone, RATE);
    sysident_echo_destroy(echo);
    if (!first.frames) {
      first = output;
      continue;
    }
    const double likeness = ratio_to_error(first, output, first, RATE, 0, INFINITY);
    EXPECT(likeness > 40, "%s differs by %.1f dB", sysident_isa_name(settings.isa), -likeness);
    free(output.frames);
  }
  sysident_echo_destroy(taught);
  free(state);
  free(first.frames);
  free(microphone.frames);
  scene_free(&s);
}

static double channel_ratio(stream signal, stream outputs, unsigned channel, stream wanted) {
  const stream one = stream_new(outputs.length, 1);
  for (size_t i = 0; i < one.length; i++)
    one.frames[i] = *stream_at(outputs, i, channel);
  const double ratio = ratio_to_error(signal, one, wanted, RATE, SECONDS / 2.0, SECONDS);
  free(one.frames);
  return ratio;
}

/* Even microphones hear the loudspeakers. Odd ones hear a talker and no echo. */
static void try_microphones(const scene *s, stream talker) {
  stream microphones = microphone_of(s);
  const stream linear = cancel_by_default(RATE, s->far, microphones);
  const double least = channel_ratio(s->echo, linear, 0, s->local) + LEAST_GAIN_DB;
  for (unsigned count = 1; count <= SYSIDENT_ECHO_MAX_MICROPHONES; count++) {
    const stream outputs = cancel_and_suppress(RATE, s->far, microphones);
    for (unsigned i = 0; i < count; i++) {
      const double found = i % 2 ? channel_ratio(talker, outputs, i, talker)
                                 : channel_ratio(s->echo, outputs, i, s->local);
      EXPECT(found > (i % 2 ? 40 : least), "microphone %u of %u, with %u references: %.1f dB", i,
             count, s->far.channels, found);
    }
    free(outputs.frames);
    microphones = merged(microphones, count % 2 ? copy_of(talker) : microphone_of(s));
  }
  free(linear.frames);
  free(microphones.frames);
}

static void treats_each_microphone_by_itself_at_every_channel_count(void) {
  scene s = distorted_scene(RATE, 60);
  scene right = distorted_scene(RATE, 61);
  const stream talker = synthetic_talker(RATE, SECONDS, 62);
  try_microphones(&s, talker);
  mix_into(s.echo, right.echo);
  s.far = merged(s.far, copy_of(right.far));
  try_microphones(&s, talker);
  free(talker.frames);
  scene_free(&s);
  scene_free(&right);
}

/* The linear stage needs some tenths of a second to find an echo that comes so late. */
static void catches_the_first_word(void) {
  double mean = 0;
  for (uint64_t seed = 0; seed < 4; seed++) {
    scene s = distorted_scene(RATE, 90 + seed);
    delay_by(s.far, RATE);
    delay_by(s.echo, RATE + RATE / 10);
    const stream output = output_of(&s, 1);
    const double found = ratio_to_error(s.echo, output, s.local, RATE, 1, 1.4);
    note("%.1f dB", found);
    mean += found / 4;
    free(output.frames);
    scene_free(&s);
  }
  EXPECT(mean > 14, "the first word's echo is only %.1f dB down", mean);
}

static void spares_a_talker_in_a_headset(void) {
  scene s = distorted_scene(RATE, 95);
  delay_by(s.far, RATE);
  scale_by(s.echo, 0);
  add_talker(&s, 96);
  const stream output = output_of(&s, 1);
  const double at_first = ratio_to_error(s.local, output, s.local, RATE, 0, 2);
  const double later = ratio_to_error(s.local, output, s.local, RATE, 2, SECONDS);
  note("harm is %.1f dB down as the far end starts, and then %.1f dB", at_first, later);
  EXPECT(at_first > 15 && later > 40, "the talker is changed");
  free(output.frames);
  scene_free(&s);
}

static void passes_the_microphone_once_the_far_end_is_silent(void) {
  scene s = distorted_scene(RATE, 70);
  const size_t end = (size_t)3 * RATE;
  const size_t later = end + (size_t)3 * RATE / 2;
  scale_by(stream_part(s.far, end, s.far.length), 0);
  switch_echo(&s, 0, distorted_echo(s.far, RATE, 70));
  add_talker(&s, 71);
  const stream microphone = microphone_of(&s);
  const stream output = output_of(&s, 1);
  EXPECT(largest_difference(output.frames + later, microphone.frames + later,
                            output.length - later) < 1e-9,
         "the microphone is changed");
  free(microphone.frames);
  free(output.frames);
  scene_free(&s);
}

/* Noise, so that the stream ends in the middle of an echo. */
static void suppresses_to_the_last_sample(void) {
  scene s = distorted_scene(RATE, 80);
  const stream ending = stream_part(s.far, s.far.length - RATE / 5, s.far.length);
  add_noise(ending, 0, 2 * SPEECH_LEVEL, 0.5, &(si_random){81});
  switch_echo(&s, 0, distorted_echo(s.far, RATE, 80));
  double found[2];
  for (size_t i = 0; i < 2; i++) {
    const stream output = output_of(&s, (double)i);
    found[i] = ratio_to_error(s.echo, output, s.local, RATE, SECONDS - 0.01, SECONDS);
    free(output.frames);
  }
  note("the last 10 ms: %.1f dB linear, %.1f dB suppressing", found[0], found[1]);
  EXPECT(found[1] > found[0] + LEAST_GAIN_DB, "the drained frames keep their echo");
  scene_free(&s);
}

static void spares_music_at_the_near_end(void) {
  /* `released` is what the suppressor of release 0.2.0 left. */
  static const struct {
    const char *far, *room;
    double released;
  } cases[] = {{"libri_2033", "stl_seabp01", 20.3},
               {"libri_533", "stl_leabp01", 20.3},
               {"studio_acclivity", "stl_visio", 14.9}};
  if (!have_recordings())
    return;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    const stream parts[] = {recorded_talker(cases[i].far, RATE, 20),
                            recorded_room(cases[i].room, RATE),
                            recorded_talker("vibe_ace_16k", RATE, 20)};
    scene s = scene_new(RATE, parts[0], parts[1]);
    mix_into(s.local, parts[2]);
    const double found = attenuation(&s, 1);
    note("under %s: %.1f dB", cases[i].far, found);
    EXPECT(found >= cases[i].released, "wanted %.1f dB", cases[i].released);
    for (size_t k = 0; k < COUNT_OF(parts); k++)
      free(parts[k].frames);
    scene_free(&s);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(removes_distortion_and_spares_a_talker_at_every_rate),
      TEST_CASE(is_graded),
      TEST_CASE(leaves_no_trace_once_it_is_off),
      TEST_CASE(comfort_noise_stands_in_for_the_background),
      TEST_CASE(serves_quiet_and_loud_calls),
      TEST_CASE(instruction_sets_agree),
      TEST_CASE(treats_each_microphone_by_itself_at_every_channel_count),
      TEST_CASE(catches_the_first_word),
      TEST_CASE(spares_a_talker_in_a_headset),
      TEST_CASE(passes_the_microphone_once_the_far_end_is_silent),
      TEST_CASE(suppresses_to_the_last_sample),
      TEST_CASE(spares_music_at_the_near_end),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
