/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Long rows of coefficients as curves, over lag and over frequency. */
#include "curves.h"

#include <gst/fft/gstfftf64.h>

#define MIN_WIDTH_PER_DOT 6.0
/* Padding a short response to this length makes its spectrum a smooth curve. */
#define MIN_FFT_LENGTH 1024
/* Notches are cut off this far below the peak. */
#define GAIN_RANGE_DB 70.0
#define MIN_GAIN_SPAN_DB 6.0

static double interval_at(const Curve *curve, guint index) {
  return curve->std_errors ? INTERVAL_95 * curve->std_errors[index] : 0;
}

/* `step` is the length of one lag on the x axis. */
static void draw_over_lag(cairo_t *cr, Box box, const char *title, const Curves *curves,
                          const char *x_label, double step) {
  guint length = curves->length;
  g_autofree double *x = evenly_spaced(length, curves->first_lag * step, step);
  g_autofree double *intervals = g_new(double, length);
  Range range = {0, 0};
  for (const Curve *curve = curves->curve; curve < curves->curve + curves->count; curve++) {
    for (guint i = 0; i < length; i++) {
      range_include(&range, curve->values[i] - interval_at(curve, i));
      range_include(&range, curve->values[i] + interval_at(curve, i));
    }
  }
  Range lags = {(curves->first_lag - 0.5) * step, (curves->first_lag + length - 0.5) * step};
  Plot plot = begin_curves(cr, box, title, curves,
                           (Axis){.label = x_label, .range = lags, .finest_step = step},
                           (Axis){.label = "coefficient", .range = range, .padded = TRUE});

  gboolean dotted = length * MIN_WIDTH_PER_DOT <= plot.area.width;
  for (const Curve *curve = curves->curve; curve < curves->curve + curves->count; curve++) {
    for (guint i = 0; i < length; i++) {
      intervals[i] = interval_at(curve, i);
      if (dotted)
        plot_estimate(&plot, x[i], curve->values[i], 0, intervals[i], curve->colour);
    }
    if (!dotted)
      plot_band(&plot, x, curve->values, intervals, length, curve->colour);
    plot_curve(&plot, x, curve->values, length, curve->colour);
  }
}

void panel_numbered_coefficients(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = model_curves(scene, FALSE);
  draw_over_lag(cr, box, "Coefficients, with 95% intervals", &curves, "regressor", 1);
}

/* Paths between several outputs, or through states, are no ratio of two polynomials. */
gboolean has_frequency_response(const Scene *scene) {
  if (!scene->model)
    return gst_structure_has_field(scene->report, "impulse-response");
  const sysident_layout *layout = &scene->model->layout;
  if (layout->states.count || !layout->inputs.count || !layout->taps)
    return FALSE;
  return layout->feedback ? layout->outputs.count == 1 : layout->taps > 1;
}

gboolean has_impulse_response(const Scene *scene) {
  return has_frequency_response(scene) && (!scene->model || !scene->model->layout.feedback);
}

void panel_impulse_response(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  const char *title = scene->model ? "Impulse response, with 95% intervals" : "Echo path";
  if (scene->model && !is_room(scene))
    draw_over_lag(cr, box, title, &curves, "lag (frames)", 1);
  else
    draw_over_lag(cr, box, title, &curves, "lag (ms)", 1000.0 / scene->rate);
}

/* Adds `sign` times the gain, in dB, of the polynomial that fills `padded`. */
static void add_gain(GstFFTF64 *fft, const double *padded, guint bins, double sign, double *gain) {
  g_autofree GstFFTF64Complex *spectrum = g_new(GstFFTF64Complex, bins);
  gst_fft_f64_fft(fft, padded, spectrum);
  for (guint bin = 0; bin < bins; bin++)
    gain[bin] += sign * 20 * log10(hypot(spectrum[bin].r, spectrum[bin].i));
}

/* gain[curve][bin] of taps(z) / (1 - feedback(z)), for an FFT of `length` points. */
static double *gains_of(const Curves *curves, guint length) {
  guint bins = length / 2 + 1;
  GstFFTF64 *fft = gst_fft_f64_new((gint)length, FALSE);
  double *gains = g_new0(double, (gsize)MAX_CURVES *bins);
  for (gsize i = 0; i < curves->count; i++) {
    g_autofree double *above = g_new0(double, length);
    g_autofree double *below = g_new0(double, length);
    for (guint lag = 0; lag < curves->length; lag++)
      above[lag] = curves->curve[i].values[lag];
    below[0] = 1;
    for (guint lag = 1; lag <= curves->feedback_length; lag++)
      below[lag] = -curves->curve[i].feedback[lag - 1];
    add_gain(fft, above, bins, 1, gains + i * bins);
    if (curves->feedback_length)
      add_gain(fft, below, bins, -1, gains + i * bins);
  }
  gst_fft_f64_free(fft);
  return gains;
}

void panel_frequency_response(cairo_t *cr, Box box, const Scene *scene) {
  g_auto(Curves) curves = response_curves(scene);
  guint longest = MAX(curves.length, curves.feedback_length + 1);
  guint length = MAX(MIN_FFT_LENGTH, 2U << g_bit_storage(longest)), bins = length / 2 + 1;
  g_autofree double *gains = gains_of(&curves, length);
  g_autofree double *frequencies = evenly_spaced(bins, 0, (double)scene->rate / length);

  Range range = EMPTY_RANGE;
  range_include_all(&range, gains, (gsize)curves.count * bins);
  range.low = fmax(range.low, range.high - GAIN_RANGE_DB);
  Plot plot = begin_curves(
      cr, box, "Frequency response", &curves,
      (Axis){.label = scene_has_clock(scene) ? "frequency (Hz)" : "frequency (cycles per frame)",
             .range = {0, scene->rate / 2.0}},
      (Axis){.label = "gain (dB)", .range = range, .least_span = MIN_GAIN_SPAN_DB, .padded = TRUE});
  for (gsize i = 0; i < curves.count; i++)
    plot_curve(&plot, frequencies, gains + i * bins, bins, curves.curve[i].colour);
}
