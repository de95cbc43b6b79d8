/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The canceller beside SpeexDSP, on the public recordings. */
#include "expect.h"
#include "recordings.h"
#include "scores.h"

enum {
  OURS,
  SPEEX,
  SUPPRESSING,
  CANCELLERS,
};

static const canceller cancellers[CANCELLERS] = {cancel_by_default, cancel_with_speex,
                                                 cancel_and_suppress};

static void expect_margins(double (*scores)[FIGURES], const double *margins) {
  for (figure f = 0; f < FIGURES; f++) {
    const double margin = scores[OURS][f] - scores[SPEEX][f];
    note("%s: %.1f dB, %+.1f over Speex", figure_names[f], scores[OURS][f], margin);
    EXPECT(margin >= margins[f], "%s: wanted %+.0f dB", figure_names[f], margins[f]);
  }
}

static void leads_speex_on_other_talkers_and_music(void) {
  static const double margins[FIGURES] = {16, 10, 5, 12, 8, 18, 20, 18, 20, 20, 10, 10};
  if (!have_recordings())
    return;
  double scores[SUPPRESSING][FIGURES] = {{0}};
  score_casts(held_out_casts, cancellers, SUPPRESSING, scores);
  expect_margins(scores, margins);
}

static void leads_speex_in_measured_rooms(void) {
  static const double margins[FIGURES] = {20, 12, 10, 20, 9, 20, 25, 25, 0, 0, 0, 0};
  if (!have_recordings())
    return;
  double scores[CANCELLERS][FIGURES] = {{0}};
  score_casts(tuning_casts, cancellers, CANCELLERS, scores);
  expect_margins(scores, margins);
  EXPECT(scores[SUPPRESSING][TALK_STEADY] >= 33, "suppression leaves %.1f dB in double talk",
         scores[SUPPRESSING][TALK_STEADY]);
}

static void leads_speex_on_real_devices(void) {
  /* WebRTC's AEC3, with its suppressor, on the same recordings. */
  static const double aec3 = 16.6;
  if (!have_recordings())
    return;
  double means[CANCELLERS] = {0};
  for (size_t device = 0; device < DEVICES; device++) {
    double erle[CANCELLERS];
    for (size_t i = 0; i < CANCELLERS; i++) {
      erle[i] = score_device(device_names[device], cancellers[i]);
      means[i] += erle[i] / DEVICES;
    }
    EXPECT(erle[OURS] >= erle[SPEEX], "%s: %.1f dB against %.1f", device_names[device], erle[OURS],
           erle[SPEEX]);
  }
  note("%.1f dB, Speex %.1f, suppressing %.1f", means[OURS], means[SPEEX], means[SUPPRESSING]);
  EXPECT(means[OURS] >= means[SPEEX] + 6, "wanted 6 dB over Speex");
  EXPECT(means[SUPPRESSING] > aec3, "wanted more than %.1f dB with suppression", aec3);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(leads_speex_in_measured_rooms),
      TEST_CASE(leads_speex_on_other_talkers_and_music),
      TEST_CASE(leads_speex_on_real_devices),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
