/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What identscope draws: marks are found by their colour, and must lie where the values say. */
#include "gstsysidentvalues.h"
#include "scenes.h"

#include <float.h>
#include <math.h>

#define WIDTH 960
#define HEIGHT 600
#define RGB_CAPS "video/x-raw,format=RGB,width=960,height=600"

#define BLUE 0x0072b2
#define VERMILION 0xd55e00
#define GREEN 0x009e73
#define DARK_CELL 0x43388c
/* A thin line is blended with the paper. */
#define LINE_TOLERANCE 100

typedef struct {
  gint left, top, right, bottom;
} Region;

/* The insides of panels, below their legends. */
static const Region upper_left = {0, 68, 480, 275}, lower_left = {0, 352, 480, 560};
static const Region first_of_three = {480, 66, 960, 180};

typedef struct {
  guint count;
  Region extent;
  gint x_of_top; /* of the highest pixel */
} Marks;

static Marks find_marks(GstBuffer *frame, Region region, guint32 colour, gint tolerance) {
  Marks marks = {.extent = {WIDTH, HEIGHT, 0, 0}};
  GstMapInfo map;
  ck_assert(gst_buffer_map(frame, &map, GST_MAP_READ));
  for (gint y = region.top; y < region.bottom; y++) {
    for (gint x = region.left; x < region.right; x++) {
      const guint8 *rgb = map.data + 3 * ((gsize)y * WIDTH + x);
      const gint red = (gint)(colour >> 16), green = (gint)(colour >> 8 & 0xff),
                 blue = (gint)(colour & 0xff);
      if (ABS(rgb[0] - red) > tolerance || ABS(rgb[1] - green) > tolerance / 2 ||
          ABS(rgb[2] - blue) > tolerance / 3)
        continue;
      if (marks.count++ == 0)
        marks.x_of_top = x;
      marks.extent = (Region){MIN(marks.extent.left, x), MIN(marks.extent.top, y),
                              MAX(marks.extent.right, x), MAX(marks.extent.bottom, y)};
    }
  }
  gst_buffer_unmap(frame, &map);
  return marks;
}

static Marks find_line(GstBuffer *frame, Region region, guint32 colour) {
  const Marks marks = find_marks(frame, region, colour, LINE_TOLERANCE);
  ck_assert_msg(marks.count > 0, "nothing is drawn in %06x", colour);
  return marks;
}

/* Where the curve peaks, from 0 at its left end to 1 at its right. */
static gdouble peak_position(Marks curve) {
  return (gdouble)(curve.x_of_top - curve.extent.left) / (curve.extent.right - curve.extent.left);
}

static void assert_near(gdouble found, gdouble expected, gdouble tolerance) {
  ck_assert_msg(fabs(found - expected) <= tolerance, "%g is not %g", found, expected);
}

GST_START_TEST(impulse_response_peaks_at_its_lag) {
  const guint taps = (guint[]){32, 256, 4096}[__i__];
  g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
  g_autofree gdouble *response = g_new0(gdouble, taps);
  response[taps / 4] = 1;
  response[taps / 2] = -2;
  g_autoptr(GstBuffer) frame = draw(scope, model_report(0, 1, taps, 1, response, 0.001));
  assert_near(peak_position(find_line(frame, upper_left, BLUE)), 0.25, 0.02);
}
GST_END_TEST

GST_START_TEST(frequency_response_peaks_at_the_resonance) {
  g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
  gdouble response[128];
  for (guint lag = 0; lag < G_N_ELEMENTS(response); lag++)
    response[lag] = pow(0.95, lag) * cos(0.7 * G_PI * lag);
  g_autoptr(GstBuffer) frame = draw(scope, model_report(0, 1, 128, 1, response, 0.001));
  assert_near(peak_position(find_line(frame, lower_left, BLUE)), 0.7, 0.02);
}
GST_END_TEST

GST_START_TEST(feedback_shapes_the_frequency_response) {
  g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
  const gdouble poles_at_0_3[] = {1, 2 * 0.95 * cos(0.3 * G_PI), -0.95 * 0.95};
  GstStructure *report = model_report(0, 1, 3, 1, poles_at_0_3, 0.001);
  gst_structure_set(report, "taps", G_TYPE_INT, 1, "feedback", G_TYPE_INT, 2, NULL);
  g_autoptr(GstBuffer) frame = draw(scope, report);
  assert_near(peak_position(find_line(frame, lower_left, BLUE)), 0.3, 0.02);
}
GST_END_TEST

GST_START_TEST(error_bars_span_the_95_percent_interval) {
  g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
  g_autoptr(GstBuffer) frame = draw(scope, model_report(0, 2, 1, 1, (gdouble[]){1, 3}, 0.25));
  const Region first = find_line(frame, (Region){0, 68, 330, 300}, BLUE).extent;
  const Region second = find_line(frame, (Region){0, 320, 330, 560}, BLUE).extent;
  const gdouble pixels_per_unit = (second.left - first.left) / 2.0;
  assert_near((first.right - first.left) / pixels_per_unit, 2 * 1.96 * 0.25, 0.05);
}
GST_END_TEST

GST_START_TEST(modes_and_transitions_are_drawn_the_right_way_round) {
  g_autoptr(GstHarness) scope = scope_new("identscope final-only=true", RGB_CAPS);
  for (guint number = 0; number < 2000; number++) {
    GstStructure *report = model_report(number, 1, 1, 2, (gdouble[]){1, -1}, 0.01);
    gst_structure_set(report, "mode", G_TYPE_INT, number >= 500, NULL);
    gst_sysident_set_array(report, "transition", (gdouble[]){0, 1, 0, 1}, 2, (guint[]){2, 2});
    ck_assert_int_eq(gst_harness_push(scope, buffer_with(report)), GST_FLOW_OK);
  }
  ck_assert(gst_harness_push_event(scope, gst_event_new_eos()));
  g_autoptr(GstBuffer) frame = gst_harness_pull(scope);

  const Region zero = find_marks(frame, first_of_three, BLUE, 0).extent;
  const Region one = find_marks(frame, first_of_three, VERMILION, 0).extent;
  assert_near(one.left, zero.right, 2);
  assert_near((gdouble)(zero.right - zero.left) / (one.right - zero.left), 0.25, 0.01);

  /* Every jump leads to mode 1: the right column is dark from top to bottom. */
  const Region left_half = {80, 352, 250, 560}, right_half = {280, 352, 450, 560};
  ck_assert_uint_lt(find_marks(frame, left_half, DARK_CELL, 12).count, 500);
  ck_assert_uint_gt(find_marks(frame, right_half, DARK_CELL, 12).count, 30000);
}
GST_END_TEST

GST_START_TEST(echo_figures_have_a_panel_each) {
  g_autoptr(GstHarness) scope = scope_new("identscope final-only=true", RGB_CAPS);
  for (guint number = 0; number <= 100; number++) {
    GstStructure *report = report_new("rlsecho", number);
    gst_structure_set(report, "erle", G_TYPE_DOUBLE, 50 - fabs(number - 20.0), "delay",
                      G_TYPE_DOUBLE, 100 - fabs(number - 50.0), "drift", G_TYPE_DOUBLE,
                      -fabs(number - 80.0), NULL);
    ck_assert_int_eq(gst_harness_push(scope, buffer_with(report)), GST_FLOW_OK);
  }
  ck_assert(gst_harness_push_event(scope, gst_event_new_eos()));
  g_autoptr(GstBuffer) frame = gst_harness_pull(scope);
  assert_near(peak_position(find_line(frame, (Region){0, 60, 960, 180}, BLUE)), 0.2, 0.02);
  assert_near(peak_position(find_line(frame, (Region){0, 250, 960, 370}, VERMILION)), 0.5, 0.02);
  assert_near(peak_position(find_line(frame, (Region){0, 440, 960, 560}, GREEN)), 0.8, 0.02);
}
GST_END_TEST

/* Cairo stops drawing at its first error, and the course of the coefficients is drawn last. */
GST_START_TEST(extreme_models_are_drawn_to_the_end) {
  static const gdouble sizes[] = {0, DBL_MIN, 1e-30, 1, 1e30, DBL_MAX};
  static const guint shapes[][3] = {{1, 1, 1}, {1023, 1, 1}, {16, 256, 1}, {2, 3, 32}, {1, 200, 9}};
  const guint *shape = shapes[__i__], count = shape[0] * shape[1] * shape[2];
  for (const gdouble *size = sizes; size < sizes + G_N_ELEMENTS(sizes); size++) {
    g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
    g_autofree gdouble *coefficients = g_new(gdouble, count);
    for (guint i = 0; i < count; i++)
      coefficients[i] = i % 2 ? -*size : *size;
    GstStructure *report = model_report(0, shape[0], shape[1], shape[2], coefficients, *size);
    if (shape[0] == 1)
      gst_sysident_set_strings(report, "channel-names",
                               (const gchar *[]){"two\nlines <b>%s", "温度 (°C)", NULL});
    g_autoptr(GstBuffer) frame = draw(scope, report);
    find_line(frame, (Region){480, shape[2] > 1 ? 410 : 320, 960, 560}, BLUE);
  }
}
GST_END_TEST

/* The taps (0.5, -i) add up at minus a quarter of the rate, and the second is the larger. */
GST_START_TEST(a_complex_response_has_negative_frequencies) {
  g_autoptr(GstHarness) scope = scope_new("identscope", RGB_CAPS);
  GstStructure *report = model_report(0, 1, 3, 1, (gdouble[]){0.5, 0, 0}, 0);
  gst_sysident_set_array(report, "coefficients-imag", (gdouble[]){0, -1, 0}, 2, (guint[]){1, 3});
  gst_structure_set(report, "complex", G_TYPE_BOOLEAN, TRUE, "channels", G_TYPE_INT, 4, NULL);
  g_autoptr(GstBuffer) frame = draw(scope, report);
  assert_near(peak_position(find_line(frame, (Region){0, 66, 480, 180}, BLUE)), 0.5, 0.03);
  assert_near(peak_position(find_line(frame, (Region){0, 258, 480, 370}, BLUE)), 0.25, 0.06);
}
GST_END_TEST

static Suite *pictures_suite(void) {
  Suite *suite = suite_create("pictures");
  TCase *cases = tcase_create("identscope");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, impulse_response_peaks_at_its_lag, 0, 3);
  tcase_add_test(cases, frequency_response_peaks_at_the_resonance);
  tcase_add_test(cases, feedback_shapes_the_frequency_response);
  tcase_add_test(cases, a_complex_response_has_negative_frequencies);
  tcase_add_test(cases, error_bars_span_the_95_percent_interval);
  tcase_add_test(cases, modes_and_transitions_are_drawn_the_right_way_round);
  tcase_add_test(cases, echo_figures_have_a_panel_each);
  tcase_add_loop_test(cases, extreme_models_are_drawn_to_the_end, 0, 5);
  return suite;
}

GST_CHECK_MAIN(pictures)
