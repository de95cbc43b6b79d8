/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Saving and loading a canceller. */
#include "cancellers.h"
#include "expect.h"

#include <stdlib.h>
#include <string.h>

enum {
  RATE = 16000,
  WORD = 8,
  /* Places in the format, in words; see src/echo/echo-storage.c. */
  FORMAT_AT = 1,
  DRIFTS_AT = 7,
};

typedef struct {
  unsigned char *bytes;
  size_t size;
} saved;

static saved save(sysident_echo *echo) {
  const size_t size = sysident_echo_save(echo, NULL, 0);
  const saved model = {allocate(size, 1), size};
  EXPECT(sysident_echo_save(echo, model.bytes, size) == size, "the size changed");
  return model;
}

static sysident_echo *load(const sysident_echo_settings *settings, saved model) {
  sysident_echo *echo = create_echo(settings);
  sysident_error error = {0};
  const sysident_status status = sysident_echo_load(echo, model.bytes, model.size, &error);
  EXPECT(status == SYSIDENT_OK, "%s", error.message);
  return echo;
}

static void put_bits(saved model, size_t word, uint64_t bits) {
  for (size_t i = 0; i < WORD; i++)
    model.bytes[word * WORD + i] = (unsigned char)(bits >> 8 * i);
}

static void put(saved model, size_t word, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  put_bits(model, word, bits);
}

static void put_checksum(saved model) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t at = 0; at < model.size - WORD; at += WORD) {
    for (size_t i = 0; i < WORD; i++)
      hash ^= (uint64_t)model.bytes[at + i] << 8 * i;
    hash *= 0x100000001b3U;
    hash ^= hash >> 32;
  }
  put_bits(model, model.size / WORD - 1, hash);
}

static saved save_as_another_version(sysident_echo *echo, const sysident_echo_settings *settings) {
  const saved model = save(echo);
  const size_t taps =
      sysident_echo_response_length(echo) * settings->microphones * settings->references;
  put(model, DRIFTS_AT + settings->microphones + 1 + taps, 1000);
  put_checksum(model);
  return model;
}

static void feed(sysident_echo *echo, stream far, stream microphone, size_t first, size_t end,
                 stream out) {
  sysident_echo_process(echo, stream_at(microphone, first, 0), stream_at(far, first, 0),
                        end - first, stream_at(out, first, 0));
}

/* A talker, a delay, drift and a change of room, so that every part has something to remember. */
static scene eventful_scene(unsigned rate, uint64_t seed) {
  scene s = synthetic_scene(rate, 4, seed);
  const stream near = synthetic_talker(rate, 4, seed + 1);
  const stream room = synthetic_room(rate, 0.25, seed + 2);
  scale_by(near, 0.3);
  mix_into(s.local, near);
  switch_echo(&s, 2.5, convolved(s.far, room));
  delay_by(s.echo, seed % 3 * rate / 20);
  add_drift(&s, 50);
  free(near.frames);
  free(room.frames);
  return s;
}

/* One canceller runs through; the other is replaced by a loaded one every tenth of a second or so.
 */
static void expect_exact_resumption(const sysident_echo_settings *settings, stream far,
                                    stream microphone, si_random *random) {
  const stream wanted = stream_new(microphone.length, microphone.channels);
  const stream resumed = stream_new(microphone.length, microphone.channels);
  sysident_echo *whole = create_echo(settings);
  sysident_echo *cut = create_echo(settings);
  for (size_t at = 0, end = 0, part = 0; at < far.length; at = end, part++) {
    end = (size_t)fmin((double)(at + si_random_below(random, settings->rate / 5)),
                       (double)far.length);
    if (part == 15) {
      sysident_echo_splice(whole);
      sysident_echo_splice(cut);
    }
    const saved model = save(cut);
    sysident_echo_destroy(cut);
    cut = load(settings, model);
    free(model.bytes);
    feed(whole, far, microphone, at, end, wanted);
    feed(cut, far, microphone, at, end, resumed);
  }
  const double difference =
      largest_difference(wanted.frames, resumed.frames, wanted.length * wanted.channels);
  EXPECT(difference == 0, "off by %g at %u Hz on %s", difference, settings->rate,
         sysident_isa_name(settings->isa));
  const saved ends[] = {save(whole), save(cut)};
  EXPECT(ends[0].size == ends[1].size && memcmp(ends[0].bytes, ends[1].bytes, ends[0].size) == 0,
         "the states differ");
  free(ends[0].bytes);
  free(ends[1].bytes);
  sysident_echo_destroy(whole);
  sysident_echo_destroy(cut);
  free(wanted.frames);
  free(resumed.frames);
}

static void a_stream_that_is_cut_and_loaded_gives_the_uninterrupted_output(void) {
  static const unsigned rates[] = {16000, 8000, 22050};
  for (unsigned run = 0; run < 6; run++) {
    si_random random = {test_seed(run)};
    scene s = eventful_scene(rates[run / 2], varied_seed(run));
    stream microphone = microphone_of(&s);
    if (run / 2 == 1) {
      microphone = merged(microphone, copy_of(s.local));
      s.far = merged(s.far, white_noise(s.far.length, 0.01, run));
    }
    sysident_echo_settings settings = echo_settings_for(s.rate, s.far, microphone);
    settings.tuning.suppression = run % 2;
    if (sysident_isa_available(SYSIDENT_ISA_BASELINE + run % 3))
      settings.isa = SYSIDENT_ISA_BASELINE + run % 3;
    expect_exact_resumption(&settings, s.far, microphone, &random);
    free(microphone.frames);
    scene_free(&s);
  }
}

/* The true echo attenuation over the first `seconds` of a scene from frame `first` on. */
static double attenuation_from(sysident_echo *echo, const scene *s, size_t first, double seconds) {
  const size_t end = first + (size_t)((seconds + 0.1) * s->rate);
  const stream microphone = microphone_of(s);
  const stream output = cancel_with(echo, stream_part(s->far, first, end),
                                    stream_part(microphone, first, end), s->rate);
  const double found = ratio_to_error(stream_part(s->echo, first, end), output,
                                      stream_part(s->local, first, end), s->rate, 0, seconds);
  free(microphone.frames);
  free(output.frames);
  return found;
}

static sysident_echo *learn_until(const sysident_echo_settings *settings, const scene *s,
                                  size_t end) {
  sysident_echo *echo = create_echo(settings);
  const stream microphone = microphone_of(s);
  feed(echo, s->far, microphone, 0, end, microphone);
  free(microphone.frames);
  return echo;
}

/* Unlike scene_new(), it keeps the room's own gain. It takes `far`. */
static scene scene_in(stream room, stream far) {
  return (scene){RATE, far, convolved(far, room), white_noise(far.length, NOISE_LEVEL, 0)};
}

/* Noise, so that every cut falls in the middle of an echo. */
static scene noise_in_room(uint64_t room_seed, uint64_t seed, double delay) {
  const stream room = synthetic_room(RATE, 0.25, room_seed);
  scene s = scene_in(room, white_noise((size_t)6 * RATE, SPEECH_LEVEL, seed));
  delay_by(s.echo, (size_t)(delay * RATE));
  free(room.frames);
  return s;
}

/* Frozen, the two differ by rounding. Vectors of another width then learn from other frames. */
static void compare_continuations(sysident_echo *const echoes[2], const scene *s, size_t cut) {
  const stream microphone = microphone_of(s);
  const stream outputs[] = {stream_new(s->far.length, 1), stream_new(s->far.length, 1)};
  const size_t thawed = (size_t)4 * RATE;
  const size_t latency = sysident_echo_latency(echoes[0]);
  double left[2];
  for (size_t i = 0; i < 2; i++) {
    sysident_echo_tune(echoes[i], &(sysident_echo_tuning){.adapt = false}, NULL);
    feed(echoes[i], s->far, microphone, cut, thawed, outputs[i]);
    sysident_echo_tune(echoes[i], &(sysident_echo_tuning){.adapt = true}, NULL);
    feed(echoes[i], s->far, microphone, thawed, s->far.length, outputs[i]);
    left[i] = ratio_to_error(s->echo, stream_part(outputs[i], latency, s->far.length), s->local,
                             RATE, 4, 5.9);
  }
  const double apart = largest_difference(outputs[0].frames, outputs[1].frames, thawed);
  EXPECT(apart < 1e-6 && fabs(left[0] - left[1]) < 1, "off by %g, then %.1f dB for %.1f", apart,
         left[1], left[0]);
  free(outputs[0].frames);
  free(outputs[1].frames);
  free(microphone.frames);
}

static void a_state_loads_on_every_instruction_set(void) {
  scene s = noise_in_room(varied_seed(1), varied_seed(2), 0.1);
  const size_t cut = 3 * RATE + 17;
  for (unsigned pair = 0; pair < 9; pair++) {
    sysident_echo_settings settings = sysident_echo_default_settings();
    settings.isa = SYSIDENT_ISA_BASELINE + pair / 3;
    const sysident_isa other = SYSIDENT_ISA_BASELINE + pair % 3;
    if (!sysident_isa_available(settings.isa) || !sysident_isa_available(other))
      continue;
    sysident_echo *echoes[2] = {learn_until(&settings, &s, cut)};
    const saved model = save(echoes[0]);
    settings.isa = other;
    echoes[1] = load(&settings, model);
    compare_continuations(echoes, &s, cut);
    sysident_echo_destroy(echoes[0]);
    sysident_echo_destroy(echoes[1]);
    free(model.bytes);
  }
  scene_free(&s);
}

static void a_splice_suits_the_same_recording_and_a_new_one(void) {
  const sysident_echo_settings settings = sysident_echo_default_settings();
  for (unsigned run = 0; run < 4; run++) {
    const uint64_t seed = test_seed(run);
    scene scenes[] = {noise_in_room(seed, seed + 1, 0.06 * run),
                      noise_in_room(seed, seed + 2, 0.06 * run)};
    const size_t cut = 5 * RATE + 23 * run;
    for (size_t i = 0; i < 2; i++) {
      sysident_echo *echo = learn_until(&settings, &scenes[0], cut);
      sysident_echo_splice(echo);
      const double found = attenuation_from(echo, &scenes[i], i ? 0 : cut, 0.3);
      note("%s recording, %u ms late: %.1f dB", i ? "new" : "same", 60 * run, found);
      EXPECT(found > 30, "wanted 30 dB");
      sysident_echo_destroy(echo);
    }
    scene_free(&scenes[0]);
    scene_free(&scenes[1]);
  }
}

static void another_version_starts_from_the_responses(void) {
  static const unsigned rates[] = {8000, 16000, 48000};
  for (unsigned run = 0; run < COUNT_OF(rates); run++) {
    const uint64_t seed = test_seed(run);
    scene s = synthetic_scene(rates[run], 8, seed);
    delay_by(s.echo, run * s.rate / 7);
    if (run == 0)
      s.far = merged(white_noise(s.far.length, SPEECH_LEVEL, seed), s.far);
    s.echo = merged(s.echo, stream_new(s.far.length, 1));
    s.local = merged(s.local, synthetic_talker(s.rate, 8, seed + 1));
    sysident_echo_settings settings = echo_settings_for(s.rate, s.far, s.echo);
    sysident_echo *first = learn_until(&settings, &s, s.far.length);
    const saved model = save_as_another_version(first, &settings);
    settings.tuning.adapt = false;
    sysident_echo *echo = load(&settings, model);
    sysident_echo_tune(first, &settings.tuning, NULL);
    sysident_echo_interrupt(first);
    const double whole = attenuation_from(first, &s, 0, 2);
    const double found = attenuation_from(echo, &s, 0, 2);
    note("frozen at %u Hz: %.1f dB, and %.1f with the whole state", s.rate, found, whole);
    EXPECT(found > fmin(whole - 3, 30), "too much is lost");
    EXPECT(fabs(sysident_echo_read_timing(echo).delay - sysident_echo_read_timing(first).delay) < 3,
           "the delay is lost");
    sysident_echo_destroy(first);
    sysident_echo_destroy(echo);
    free(model.bytes);
    scene_free(&s);
  }
}

/* Written here from the manual, so that no release can change the format unnoticed. */
static void format_1_is_read_as_documented(void) {
  const stream room = synthetic_room(RATE, 0.2, varied_seed(1));
  scene s = scene_in(room, synthetic_talker(RATE, 3, varied_seed(2)));
  const double head[] = {1, RATE, 1, 1, 300, 100, 0.5, (double)room.length};
  const size_t words = 1 + COUNT_OF(head) + room.length + 2;
  const saved model = {allocate(words, WORD), words * WORD};
  memcpy(model.bytes, "SYSIECHO", WORD);
  for (size_t i = 0; i < COUNT_OF(head) + room.length; i++)
    put(model, 1 + i, i < COUNT_OF(head) ? head[i] : room.frames[i - COUNT_OF(head)]);
  put_checksum(model);

  sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_echo_saved_settings(model.bytes, model.size, &settings, NULL);
  EXPECT(settings.tail == 300 && settings.max_delay == 100, "the settings are misread");
  sysident_echo *echo = load(&settings, model);
  EXPECT(fabs(sysident_echo_read_timing(echo).drift - 0.5) < 1e-3, "the drift is misread");
  const double found = attenuation_from(echo, &s, 0, 1);
  note("%.1f dB", found);
  EXPECT(found > 30, "wanted 30 dB");
  sysident_echo_destroy(echo);
  free(model.bytes);
  free(room.frames);
  scene_free(&s);
}

static void expect_refused(const sysident_echo_settings *settings, saved model, const char *words) {
  sysident_echo *echo = create_echo(settings);
  const saved before = save(echo);
  sysident_error error = {0};
  const sysident_status status = sysident_echo_load(echo, model.bytes, model.size, &error);
  EXPECT(status != SYSIDENT_OK && strstr(error.message, words), "wanted \"%s\", got \"%s\"", words,
         error.message);
  const saved after = save(echo);
  EXPECT(memcmp(before.bytes, after.bytes, before.size) == 0, "a refusal changed the canceller");
  free(before.bytes);
  free(after.bytes);
  sysident_echo_destroy(echo);
}

static sysident_echo_settings small_settings(void) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.rate = 8000;
  settings.tail = 16;
  settings.max_delay = 0;
  return settings;
}

static saved small_model(const scene *s) {
  const sysident_echo_settings settings = small_settings();
  sysident_echo *echo = learn_until(&settings, s, s->far.length);
  sysident_echo_splice(echo);
  const saved model = save(echo);
  sysident_echo_destroy(echo);
  return model;
}

#define EXPECT_UNFIT(field, value, words)                                                          \
  do {                                                                                             \
    sysident_echo_settings other = settings;                                                       \
    other.field = (value);                                                                         \
    expect_refused(&other, model, (words));                                                        \
  } while (false)

static void other_settings_and_damage_are_refused(void) {
  const sysident_echo_settings settings = small_settings();
  scene s = synthetic_scene(settings.rate, 1, 1);
  const saved model = small_model(&s);
  EXPECT_UNFIT(rate, 8001, "rate was 8000 Hz, and is now 8001 Hz");
  EXPECT_UNFIT(microphones, 2, "microphones was 1, and is now 2");
  EXPECT_UNFIT(references, 2, "references was 1, and is now 2");
  EXPECT_UNFIT(tail, 17, "tail was 16 ms");
  EXPECT_UNFIT(max_delay, 1, "max-delay was 0 ms");
  expect_refused(&settings, (saved){NULL, 0}, "not a saved echo model");
  expect_refused(&settings, (saved){model.bytes + 1, model.size - 1}, "not a saved echo model");
  for (size_t size = WORD; size < model.size; size += 1 + size / 4) {
    expect_refused(&settings, (saved){model.bytes, size}, "cut short");
    model.bytes[size] ^= 1;
    expect_refused(&settings, model, "damaged");
    model.bytes[size] ^= 1;
  }
  put(model, FORMAT_AT, 2);
  put_checksum(model);
  expect_refused(&settings, model, "format 2");
  free(model.bytes);
  scene_free(&s);
}

static void too_little_room_is_left_untouched(void) {
  const sysident_echo_settings settings = small_settings();
  sysident_echo *echo = create_echo(&settings);
  const size_t size = sysident_echo_save(echo, NULL, 0);
  double *room = allocate(size, 1);
  EXPECT(sysident_echo_save(echo, room, size - 1) == size && count_nonzero(room, size / WORD) == 0,
         "it wrote");
  free(room);
  sysident_echo_destroy(echo);
}

/* Every count is a whole number, so these are the words to spoil. The sanitizers do the judging of
 * what is then accepted. */
static void wrong_counts_under_a_right_checksum_stay_in_bounds(void) {
  static const double wrong[] = {-1, 1, 3, 31, 39, 1e9, NAN};
  const sysident_echo_settings settings = small_settings();
  scene s = synthetic_scene(settings.rate, 1, 1);
  const saved model = small_model(&s);
  const stream out = stream_new(s.far.length, 1);
  sysident_echo *echo = create_echo(&settings);
  size_t refused = 0;
  double before = 0;
  for (size_t word = 1; word < model.size / WORD - 1; word++) {
    double right;
    memcpy(&right, model.bytes + word * WORD, WORD);
    const bool may_count =
        right == round(right) && fabs(right) < 1e4 && (right != 0 || before != 0);
    for (size_t i = 0; may_count && i < COUNT_OF(wrong); i++) {
      put(model, word, wrong[i]);
      put_checksum(model);
      refused += sysident_echo_load(echo, model.bytes, model.size, NULL) != SYSIDENT_OK;
      feed(echo, s.far, s.echo, 0, 400, out);
      sysident_echo_splice(echo);
    }
    put(model, word, before = right);
  }
  note("%zu were refused", refused);
  EXPECT(refused > 100, "too few were refused");
  sysident_echo_destroy(echo);
  free(out.frames);
  free(model.bytes);
  scene_free(&s);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_stream_that_is_cut_and_loaded_gives_the_uninterrupted_output),
      TEST_CASE(a_state_loads_on_every_instruction_set),
      TEST_CASE(a_splice_suits_the_same_recording_and_a_new_one),
      TEST_CASE(another_version_starts_from_the_responses),
      TEST_CASE(format_1_is_read_as_documented),
      TEST_CASE(other_settings_and_damage_are_refused),
      TEST_CASE(too_little_room_is_left_untouched),
      TEST_CASE(wrong_counts_under_a_right_checksum_stay_in_bounds),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
