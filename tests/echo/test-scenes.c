/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the canceller achieves on synthetic talkers and rooms. */
#include "cancellers.h"
#include "expect.h"
#include "recordings.h"

#include <stdlib.h>
#include <string.h>

enum {
  RATE = 16000,
};

static const unsigned rates[] = {8000, 11025, 16000, 22050, 32000, 44100, 48000};

/* A scene, and what a canceller made of it. */
typedef struct {
  scene scene;
  sysident_echo *echo;
  stream microphone, output;
} trial;

static trial try_settings(scene s, const sysident_echo_settings *settings) {
  trial t = {s, create_echo(settings), microphone_of(&s), {0}};
  t.output = cancel_with(t.echo, s.far, t.microphone, s.rate / 100);
  return t;
}

static trial try_scene(scene s) {
  const sysident_echo_settings settings = echo_settings_for(s.rate, s.far, s.echo);
  return try_settings(s, &settings);
}

static void trial_free(trial *t) {
  scene_free(&t->scene);
  sysident_echo_destroy(t->echo);
  free(t->microphone.frames);
  free(t->output.frames);
}

static double attenuation(const trial *t, double from, double to) {
  return ratio_to_error(t->scene.echo, t->output, t->scene.local, t->scene.rate, from, to);
}

static void expect_attenuation(const trial *t, const char *what, double from, double to,
                               double least) {
  const double found = attenuation(t, from, to);
  note("%s at %u Hz, %g to %g s: %.1f dB", what, t->scene.rate, from, to, found);
  EXPECT(found >= least, "%s: wanted %.0f dB", what, least);
}

/* In any tenth of a second. */
static void expect_never_much_louder(const trial *t) {
  const size_t span = t->scene.rate / 10;
  double worst = -INFINITY;
  for (size_t at = 0; at + span <= t->output.length; at += span)
    worst = fmax(worst, power_db(t->output.frames + at, span, 1) -
                            power_db(t->microphone.frames + at, span, 1));
  note("at worst %+.1f dB over the microphone", worst);
  EXPECT(worst < 6, "the output is louder than the microphone");
}

static void add_talker(scene *s, uint64_t seed) {
  const stream near = synthetic_talker(s->rate, (double)s->far.length / s->rate, seed);
  mix_into(s->local, near);
  free(near.frames);
}

static void add_offset(stream signal, size_t from, double offset) {
  for (size_t i = from; i < signal.length; i++)
    signal.frames[i] += offset;
}

static stream heard_in_room(stream far, unsigned rate, uint64_t seed) {
  const stream room = synthetic_room(rate, 0.25, seed);
  const stream echo = convolved(far, room);
  free(room.frames);
  return echo;
}

static void cancels_at_every_rate(void) {
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    trial t = try_scene(synthetic_scene(rates[i], 10, i));
    expect_attenuation(&t, "start", 0, 2, 20);
    expect_attenuation(&t, "steady", 6, 10, 32);
    EXPECT(sysident_echo_latency(t.echo) * 1000 <= 16 * rates[i], "the latency is above 16 ms");
    trial_free(&t);
  }
}

static void passes_the_microphone_when_nothing_plays(void) {
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    const stream microphone = white_noise(rates[i] / 2, 0.3, i);
    const stream silence = stream_new(microphone.length, 1);
    add_offset(microphone, 0, i % 2 ? 0.1 : 0);
    const stream output = cancel_and_suppress(rates[i], silence, microphone);
    EXPECT(largest_difference(output.frames, microphone.frames, output.length) == 0,
           "the microphone is changed at %u Hz", rates[i]);
    free(microphone.frames);
    free(silence.frames);
    free(output.frames);
  }
}

static void learns_under_a_talker_on_every_instruction_set(void) {
  for (sysident_isa isa = SYSIDENT_ISA_BASELINE; isa <= SYSIDENT_ISA_AVX512; isa++) {
    if (!sysident_isa_available(isa))
      continue;
    scene s = synthetic_scene(RATE, 12, 10);
    add_talker(&s, 11);
    sysident_echo_settings settings = echo_settings_for(RATE, s.far, s.echo);
    settings.isa = isa;
    trial t = try_settings(s, &settings);
    expect_attenuation(&t, sysident_isa_name(isa), 8, 12, 28);
    trial_free(&t);
  }
}

static void spares_a_talker_when_there_is_little_or_no_echo(void) {
  for (uint64_t seed = 0; seed < 8; seed++) {
    scene s = synthetic_scene(RATE, 5, 20 + seed);
    scale_by(s.echo, seed % 2 ? 0.03 : 0);
    add_talker(&s, 30 + seed);
    trial t = try_scene(s);
    const double first = ratio_to_error(s.local, t.output, s.local, RATE, 0, 2);
    const double later = ratio_to_error(s.local, t.output, s.local, RATE, 2, 5);
    note("%s echo: harm is %.1f dB down, then %.1f", seed % 2 ? "weak" : "no", first, later);
    EXPECT(first > 15 && later > 26, "the talker is harmed");
    expect_never_much_louder(&t);
    trial_free(&t);
  }
}

static void follows_a_new_path(void) {
  scene s = synthetic_scene(RATE, 9, 40);
  switch_echo(&s, 5, heard_in_room(s.far, RATE, 41));
  trial t = try_scene(s);
  expect_attenuation(&t, "changed", 5, 7, 13);
  expect_attenuation(&t, "changed", 7, 9, 29);
  expect_never_much_louder(&t);
  trial_free(&t);
}

static void follows_a_change_of_volume(void) {
  static const double factors[] = {0.03, 0.5, 2, 30};
  for (size_t i = 0; i < COUNT_OF(factors); i++) {
    scene s = synthetic_scene(RATE, 8, 42);
    scale_by(stream_part(s.echo, (size_t)4 * RATE, s.echo.length), factors[i]);
    trial t = try_scene(s);
    expect_attenuation(&t, "new volume", 6, 8, factors[i] < 0.1 ? 12 : 25);
    expect_never_much_louder(&t);
    trial_free(&t);
  }
}

static void finds_the_delay_when_it_jumps(void) {
  static const unsigned jumps[][2] = {{0, 200}, {480, 40}, {100, 120}, {100, 90}, {132, 400}};
  for (size_t i = 0; i < COUNT_OF(jumps); i++) {
    scene s = synthetic_scene(RATE, 9, 50 + i);
    const stream later = copy_of(s.echo);
    delay_by(s.echo, jumps[i][0] * RATE / 1000);
    delay_by(later, jumps[i][1] * RATE / 1000);
    scale_by(later, 0.7);
    switch_echo(&s, 5, later);
    trial t = try_scene(s);
    expect_attenuation(&t, "before the jump", 3, 5, 30);
    expect_attenuation(&t, "after the jump", 7, 9, 25);
    const double delay = sysident_echo_read_timing(t.echo).delay;
    EXPECT(fabs(delay - jumps[i][1] - 1000 * DIRECT_PATH_SECONDS) < 2, "a delay of %.1f ms", delay);
    trial_free(&t);
  }
}

static void keeps_a_direct_path_that_is_weaker_than_a_reflection(void) {
  for (unsigned gap = 20; gap <= 50; gap += 15) {
    scene s = synthetic_scene(RATE, 10, gap);
    const stream reflection = heard_in_room(s.far, RATE, gap + 1);
    scale_by(s.echo, 0.7);
    delay_by(reflection, gap * RATE / 1000);
    mix_into(s.echo, reflection);
    delay_by(s.echo, RATE / 10);
    trial t = try_scene(s);
    expect_attenuation(&t, "late reflection", 6, 10, 30);
    trial_free(&t);
    free(reflection.frames);
  }
}

static void tells_of_an_echo_that_comes_first(void) {
  static const unsigned leads[] = {10, 40, 300};
  for (size_t i = 0; i < COUNT_OF(leads); i++) {
    scene s = synthetic_scene(RATE, 4, 55);
    delay_by(s.far, (size_t)((leads[i] + 1000 * DIRECT_PATH_SECONDS) * RATE / 1000));
    trial t = try_scene(s);
    const double delay = sysident_echo_read_timing(t.echo).delay;
    EXPECT(fabs(delay + leads[i]) < 2, "%u ms early is reported as %.1f", leads[i], delay);
    expect_never_much_louder(&t);
    trial_free(&t);
  }
}

static void follows_clock_drift(void) {
  static const double drifts[] = {100, -150};
  for (size_t i = 0; i < COUNT_OF(drifts); i++) {
    scene s = synthetic_scene(RATE, 10, 60 + i);
    delay_by(s.echo, RATE / 50);
    add_drift(&s, drifts[i]);
    trial t = try_scene(s);
    expect_attenuation(&t, "drifting", 6, 9.9, 30);
    const double drift = sysident_echo_read_timing(t.echo).drift;
    EXPECT(fabs(drift - drifts[i]) < 10, "%g ppm is reported as %.1f", drifts[i], drift);
    trial_free(&t);
  }
}

/* One talker heard by two microphones at the far end, who then gives way to another. */
static void cancels_correlated_stereo(void) {
  stream channels[2];
  for (size_t i = 0; i < 2; i++) {
    scene far_end = synthetic_scene(RATE, 14, 70);
    const stream second = synthetic_talker(RATE, 14, 71);
    switch_echo(&far_end, 0, heard_in_room(far_end.far, RATE, 72 + i));
    switch_echo(&far_end, 8, heard_in_room(second, RATE, 74 + i));
    channels[i] = microphone_of(&far_end);
    free(second.frames);
    scene_free(&far_end);
  }
  const stream echo = heard_in_room(channels[0], RATE, 76);
  const stream right = heard_in_room(channels[1], RATE, 77);
  mix_into(echo, right);
  free(right.frames);
  trial t = try_scene((scene){RATE, merged(channels[0], channels[1]), echo,
                              white_noise(echo.length, NOISE_LEVEL, 78)});
  expect_attenuation(&t, "stereo", 5, 8, 30);
  expect_attenuation(&t, "another far talker", 8, 10, 18);
  expect_attenuation(&t, "another far talker", 11, 14, 30);
  trial_free(&t);
}

static void gives_each_microphone_its_own_path(void) {
  scene s = synthetic_scene(RATE, 6, 80);
  for (size_t i = 1; i < SYSIDENT_ECHO_MAX_MICROPHONES; i++) {
    const stream echo = heard_in_room(s.far, RATE, 80 + i);
    delay_by(echo, i * RATE / 25);
    s.echo = merged(s.echo, echo);
    s.local = merged(s.local, white_noise(echo.length, NOISE_LEVEL, i));
  }
  trial t = try_scene(s);
  expect_attenuation(&t, "eight microphones", 4, 6, 32);
  trial_free(&t);
}

static double response_error(sysident_echo *echo, stream room) {
  const stream found = stream_new(sysident_echo_response_length(echo), 1);
  const stream truth = stream_new(found.length, 1);
  sysident_echo_read_response(echo, found.frames);
  mix_into(truth, room);
  const double error = -ratio_to_error(truth, found, truth, 1, 0, INFINITY);
  free(found.frames);
  free(truth.frames);
  return error;
}

static void measures_the_response(void) {
  /* The direct path comes `lag` ms after the reference. */
  static const struct {
    unsigned rate;
    double lag, decay;
  } paths[] = {{8000, 5, 0.25},  {16000, 5, 0.4},    {16000, 0, 0.1},  {16000, 1.5, 0.1},
               {16000, 3, 0.02}, {16000, 150, 0.25}, {44100, 5, 0.25}, {48000, 5, 0.25}};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    const unsigned rate = paths[i].rate;
    const stream shape = synthetic_room(rate, paths[i].decay, 90 + i);
    const stream room = stream_new(rate, 1);
    mix_into(room, stream_part(shape, (size_t)lround(DIRECT_PATH_SECONDS * rate), shape.length));
    delay_by(room, (size_t)(paths[i].lag * rate / 1000));
    const stream far = white_noise((size_t)5 * rate, SPEECH_LEVEL, 91);
    trial t = try_scene(
        (scene){rate, far, convolved(far, room), white_noise(far.length, NOISE_LEVEL, 92)});
    const double error = response_error(t.echo, room);
    note("%u Hz, lag %g ms: %.1f dB", rate, paths[i].lag, error);
    EXPECT(error < -25, "the response is wrong");
    trial_free(&t);
    free(shape.frames);
    free(room.frames);
  }
}

static void holds_for_ten_minutes(void) {
  scene s = synthetic_scene(8000, 30, 100);
  trial t = try_scene(s);
  const double first = attenuation(&t, 15, 30);
  double last = 0;
  for (int round = 1; round < 20; round++) {
    const stream output = cancel_with(t.echo, s.far, t.microphone, s.far.length);
    last = ratio_to_error(s.echo, output, s.local, s.rate, 15, 30);
    free(output.frames);
  }
  note("%.1f dB in the first minute, %.1f in the tenth", first, last);
  EXPECT(last >= first, "the attenuation declines");
  trial_free(&t);
}

static void recovers_from_a_tone_a_mute_and_a_spike(void) {
  static const char *const names[] = {"tone", "silence", "mute", "spike"};
  for (size_t kind = 0; kind < COUNT_OF(names); kind++) {
    scene s = synthetic_scene(8000, 40, 110);
    const stream pause = stream_part(s.far, (size_t)4 * s.rate, (size_t)36 * s.rate);
    for (size_t i = 0; kind < 2 && i < pause.length; i++)
      pause.frames[i] = kind == 0 ? 0.1 * sin(0.7 * (double)i) : 0;
    switch_echo(&s, 0, heard_in_room(s.far, s.rate, 111));
    for (size_t i = (size_t)4 * s.rate; kind == 2 && i < (size_t)36 * s.rate; i++)
      s.echo.frames[i] = s.local.frames[i] = 0;
    if (kind == 3)
      s.far.frames[(size_t)35 * s.rate] = 1e5;
    trial t = try_scene(s);
    expect_attenuation(&t, names[kind], 38, 40, 28);
    if (kind != 2)
      expect_never_much_louder(&t);
    trial_free(&t);
  }
}

/* As when it is muted, or a sound server drops a few ms of what it was given to play. */
static void digital_silence_stays_silent_and_keeps_the_model(void) {
  scene s = synthetic_scene(RATE, 4, 112);
  const stream noise = white_noise(s.far.length, SPEECH_LEVEL, 113);
  memcpy(s.far.frames, noise.frames, noise.length * sizeof *noise.frames);
  switch_echo(&s, 0, heard_in_room(s.far, s.rate, 114));
  const stream heard = microphone_of(&s);
  for (size_t i = 1; i <= 20; i++)
    memset(heard.frames + 30000 + 1501 * i, 0, 20 * i * sizeof *heard.frames);
  const stream clean = cancel_by_default(s.rate, s.far, heard);
  size_t sounding = 0;
  for (size_t i = 0; i < heard.length; i++)
    sounding += i > 30000 && heard.frames[i] == 0 && clean.frames[i] != 0;
  EXPECT(sounding == 0, "%zu silent samples came out with sound", sounding);
  for (size_t i = 0; i < heard.length; i++)
    s.local.frames[i] *= heard.frames[i] != 0;
  const double found = ratio_to_error(s.echo, clean, s.local, RATE, 2, 3.9);
  EXPECT(found > 30, "%.1f dB between the silences", found);
  free(clean.frames);
  free(heard.frames);
  free(noise.frames);
  scene_free(&s);
}

typedef struct {
  double microphone, reference;
  size_t from;
} offsets;

/* The microphone's offset is part of the local signal, so the output must keep it. */
static trial try_offsets(offsets added) {
  scene s = synthetic_scene(RATE, 6, 140);
  add_offset(s.local, added.from, added.microphone);
  add_offset(s.far, added.from, added.reference);
  return try_scene(s);
}

static void a_dc_offset_costs_little(void) {
  static const offsets cases[] = {{0.003, 0, 0}, {0.02, 0, 0},   {0.1, 0, 0},      {0, 0.02, 0},
                                  {0, 0.3, 0},   {-0.1, 0.1, 0}, {0.1, -0.1, RATE}};
  trial plain = try_offsets((offsets){0});
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    trial t = try_offsets(cases[i]);
    /* A jump is a click, which takes a moment to pass. */
    for (unsigned from = cases[i].from ? 2 : 0; from < 6; from += 2)
      expect_attenuation(&t, "offset", from, from + 2, attenuation(&plain, from, from + 2) - 2);
    trial_free(&t);
  }
  trial_free(&plain);
}

static void longer_and_shorter_tails_fit_their_rooms(void) {
  static const struct {
    unsigned tail;
    double decay, least;
  } cases[] = {{16, 0.005, 28}, {64, 0.06, 33}, {800, 0.9, 28}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    const stream far = synthetic_talker(RATE, 12, 120);
    const stream room = synthetic_room(RATE, cases[i].decay, 121);
    sysident_echo_settings settings = echo_settings_for(RATE, far, far);
    settings.tail = cases[i].tail;
    trial t = try_settings(scene_new(RATE, far, room), &settings);
    expect_attenuation(&t, "another tail", 9, 12, cases[i].least);
    trial_free(&t);
    free(far.frames);
    free(room.frames);
  }
}

static void suppression_removes_what_a_loudspeaker_distorts(void) {
  double found[2];
  for (size_t i = 0; i < 2; i++) {
    scene s = synthetic_scene(RATE, 6, 130);
    const stream played = copy_of(s.far);
    for (size_t k = 0; k < played.length; k++)
      played.frames[k] = tanh(4 * played.frames[k]) / 4;
    switch_echo(&s, 0, heard_in_room(played, RATE, 131));
    sysident_echo_settings settings = echo_settings_for(RATE, s.far, s.echo);
    settings.tuning.suppression = (double)i;
    trial t = try_settings(s, &settings);
    found[i] = attenuation(&t, 3, 6);
    trial_free(&t);
    free(played.frames);
  }
  note("%.1f dB linear, %.1f dB suppressing", found[0], found[1]);
  EXPECT(found[1] > found[0] + 6, "suppression gains too little");
}

/* On this device the loudspeaker is all but silent. */
static void leaves_a_recorded_voice_alone(void) {
  if (!have_recordings())
    return;
  const recording far = load_wav("echo/nst_DLhj_far.wav", RATE);
  const recording voice = load_wav("echo/nst_DLhj_mic.wav", RATE);
  const stream local = {voice.samples, voice.length, 1};
  scene s = {RATE, {far.samples, far.length, 1}, stream_new(voice.length, 1), local};
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.tuning.suppression = 1;
  trial t = try_settings(s, &settings);
  const double harm = ratio_to_error(local, t.output, local, RATE, 0, INFINITY);
  note("harm is %.1f dB down", harm);
  EXPECT(harm > 50, "the voice is changed");
  trial_free(&t);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(cancels_at_every_rate),
      TEST_CASE(passes_the_microphone_when_nothing_plays),
      TEST_CASE(learns_under_a_talker_on_every_instruction_set),
      TEST_CASE(spares_a_talker_when_there_is_little_or_no_echo),
      TEST_CASE(follows_a_new_path),
      TEST_CASE(follows_a_change_of_volume),
      TEST_CASE(finds_the_delay_when_it_jumps),
      TEST_CASE(keeps_a_direct_path_that_is_weaker_than_a_reflection),
      TEST_CASE(tells_of_an_echo_that_comes_first),
      TEST_CASE(follows_clock_drift),
      TEST_CASE(cancels_correlated_stereo),
      TEST_CASE(gives_each_microphone_its_own_path),
      TEST_CASE(measures_the_response),
      TEST_CASE(holds_for_ten_minutes),
      TEST_CASE(recovers_from_a_tone_a_mute_and_a_spike),
      TEST_CASE(digital_silence_stays_silent_and_keeps_the_model),
      TEST_CASE(a_dc_offset_costs_little),
      TEST_CASE(longer_and_shorter_tails_fit_their_rooms),
      TEST_CASE(suppression_removes_what_a_loudspeaker_distorts),
      TEST_CASE(leaves_a_recorded_voice_alone),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
