/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The echo canceller beside SpeexDSP, as Markdown tables: quality first, then CPU.
 *
 *   SYSIDENT_DATA=... bench-echo [quality|cpu]
 *
 * Double talk is continuous and as loud as the echo; the weak echo is 26 dB down. "Steady", drift
 * and delay cover 10 to 20 s. Speex has a 256 ms tail and 8 ms frames. The constants were chosen on
 * the tuning scenes, other pairings of their talkers, synthetic scenes and the six devices. The
 * held-out scenes have other talkers and music in the same rooms; only the length and the prior of
 * the bass's tail were set after seeing them.
 *
 * Without the recordings it times synthetic speech, and leaves out the quality. */
#include "expect.h"
#include "scores.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  OURS,
  SPEEX,
  SUPPRESSING,
  CANCELLERS,
  REPEATS = 5,
};

static const canceller cancellers[CANCELLERS] = {cancel_by_default, cancel_with_speex,
                                                 cancel_and_suppress};

static void print_heading(const char *title) {
  printf("\n| %s, dB | Ours | Speex | Margin | Suppressing |\n|---|---|---|---|---|\n", title);
}

static void print_row(const char *name, double ours, double speex, double suppressing) {
  printf("| %s | %.1f | %.1f | %+.1f | %.1f |\n", name, ours, speex, ours - speex, suppressing);
}

static void print_rooms(const char *title, const cast casts[CASTS]) {
  double scores[CANCELLERS][FIGURES] = {{0}};
  score_casts(casts, cancellers, CANCELLERS, scores);
  print_heading(title);
  for (figure f = 0; f < FIGURES; f++)
    print_row(figure_names[f], scores[OURS][f], scores[SPEEX][f], scores[SUPPRESSING][f]);
}

static void print_devices(void) {
  double means[CANCELLERS] = {0};
  print_heading("ERLE on real devices");
  for (size_t device = 0; device < DEVICES; device++) {
    double erle[CANCELLERS];
    for (size_t i = 0; i < CANCELLERS; i++) {
      erle[i] = score_device(device_names[device], cancellers[i]);
      means[i] += erle[i] / DEVICES;
    }
    print_row(device_names[device], erle[OURS], erle[SPEEX], erle[SUPPRESSING]);
  }
  print_row("Mean", means[OURS], means[SPEEX], means[SUPPRESSING]);
}

static stream talker(const char *name, unsigned rate, uint64_t seed) {
  return getenv("SYSIDENT_DATA") ? recorded_talker(name, rate, SCORING_SECONDS)
                                 : synthetic_talker(rate, SCORING_SECONDS, seed);
}

static scene timed_scene(unsigned rate, const char *signal) {
  const bool noise = strcmp(signal, "white noise") == 0;
  const stream parts[] = {noise ? white_noise((size_t)rate * SCORING_SECONDS, SPEECH_LEVEL, 1)
                                : talker("studio_mix_48k", rate, 1),
                          synthetic_room(rate, 0.3, 2)};
  const scene s = scene_new(rate, parts[0], parts[1]);
  if (strcmp(signal, "double talk") == 0) {
    const stream near = talker("studio_blaukreuz", rate, 3);
    mix_into(s.local, near);
    free(near.frames);
  }
  if (strcmp(signal, "silent far end") == 0) {
    scale_by(s.far, 0);
    scale_by(s.echo, 0);
  }
  free(parts[0].frames);
  free(parts[1].frames);
  return s;
}

/* Takes the output of the call to be timed. */
static void keep_best(double *best, stream output) {
  *best = fmin(*best, 1000 * latest_cpu_seconds() / SCORING_SECONDS);
  free(output.frames);
}

static void print_cpu_row(unsigned rate, const char *signal, bool suppressing) {
  scene s = timed_scene(rate, signal);
  const stream microphone = microphone_of(&s);
  sysident_echo_settings settings = echo_settings_for(rate, s.far, microphone);
  settings.tuning.suppression = suppressing;
  double speex = INFINITY;
  double ours[] = {INFINITY, INFINITY, INFINITY, INFINITY};
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    keep_best(&speex, cancel_with_speex(rate, s.far, microphone));
    for (settings.isa = SYSIDENT_ISA_BASELINE; settings.isa < COUNT_OF(ours); settings.isa++)
      if (sysident_isa_available(settings.isa))
        keep_best(&ours[settings.isa], cancel_with_settings(&settings, s.far, microphone));
  }
  printf("| %u Hz, %s%s | %.2f |", rate, signal, suppressing ? ", `suppression=1`" : "", speex);
  for (sysident_isa isa = SYSIDENT_ISA_AVX512; isa >= SYSIDENT_ISA_BASELINE; isa--)
    if (sysident_isa_available(isa))
      printf(" %.2f (%.2f) |", ours[isa], ours[isa] / speex);
  printf("\n");
  free(microphone.frames);
  scene_free(&s);
}

static void print_cpu(void) {
  static const unsigned rates[] = {8000, 16000, 32000, 44100, 48000};
  static const char *const others[] = {"double talk", "white noise", "silent far end"};
  printf("\n| CPU ms a second (share of Speex's) | Speex |");
  for (sysident_isa isa = SYSIDENT_ISA_AVX512; isa >= SYSIDENT_ISA_BASELINE; isa--)
    if (sysident_isa_available(isa))
      printf(" %s |", sysident_isa_name(isa));
  printf("\n|---|---|");
  for (sysident_isa isa = SYSIDENT_ISA_AVX512; isa >= SYSIDENT_ISA_BASELINE; isa--)
    printf("%s", sysident_isa_available(isa) ? "---|" : "");
  printf("\n");
  for (size_t i = 0; i < COUNT_OF(rates); i++)
    print_cpu_row(rates[i], "speech", false);
  for (size_t i = 0; i < COUNT_OF(others); i++)
    print_cpu_row(SCORING_RATE, others[i], false);
  for (size_t i = 0; i < COUNT_OF(rates); i++)
    print_cpu_row(rates[i], "speech", true);
}

int main(int argc, char **argv) {
  const char *part = argc > 1 ? argv[1] : "";
  if (strcmp(part, "cpu") != 0 && getenv("SYSIDENT_DATA")) {
    print_rooms("Tuning scenes", tuning_casts);
    print_rooms("Held-out scenes", held_out_casts);
    print_devices();
  }
  if (strcmp(part, "quality") != 0)
    print_cpu();
  return EXIT_SUCCESS;
}
