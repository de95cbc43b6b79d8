/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Long rows of coefficients as curves, over lag and over frequency. */
#include "gstsysidentvalues.h"
#include "panels.h"

#include <gst/fft/gstfftf64.h>

/* More could not be told apart. */
#define MAX_CURVES 8
#define MIN_WIDTH_PER_DOT 6.0
/* Padding a short response to this length makes its spectrum a smooth curve. */
#define MIN_FFT_LENGTH 1024
/* Notches are cut off this far below the peak. */
#define GAIN_RANGE_DB 70.0
#define MIN_GAIN_SPAN_DB 6.0

typedef struct {
  char *label;
  Colour colour;
  const double *values;
  const double *std_errors; /* or NULL */
  const double *feedback;   /* the model's terms in its own past output */
} Curve;

typedef struct {
  Curve curve[MAX_CURVES];
  guint count;
  guint offered; /* including those that there was no room for */
  guint length;
  guint first_lag;
  guint feedback_length;
  double *storage;
} Curves;

static void curves_clear(Curves *curves) {
  for (guint i = 0; i < curves->count; i++)
    g_free(curves->curve[i].label);
  g_free(curves->storage);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Curves, curves_clear)

static char *model_curve_label(const GstSysidentModel *model, guint mode, guint target, int input) {
  const char *const *names = (const char *const *)model->names;
  GString *label = g_string_new(NULL);
  if (model->switching)
    g_string_printf(label, "mode %u ", mode);
  if (model->switching && model->model.targets == 1 && model->layout.inputs.count <= 1)
    return g_strchomp(g_string_free(label, FALSE));
  if (input >= 0) {
    g_autofree char *from = gst_sysident_channel_name(names, model->layout.inputs.index[input]);
    g_string_append_printf(label, "%s → ", from);
  }
  g_autofree char *to =
      gst_sysident_channel_name(names, sysident_layout_target(&model->layout, target).channel);
  return g_string_free(g_string_append(label, to), FALSE);
}

/* One curve for each mode and target: its whole row of coefficients, or one for each input. */
static Curves model_curves(const Scene *scene, gboolean by_input) {
  const sysident_layout *layout = &scene->model->layout;
  const sysident_model *model = &scene->model->model;
  Curves curves = {.length = by_input ? layout->taps : model->regressors,
                   .first_lag = by_input ? layout->delay : 0,
                   .feedback_length = by_input ? layout->feedback : 0};
  guint parts = by_input ? layout->inputs.count : 1;
  for (guint row = 0; row < model->modes * model->targets; row++) {
    guint mode = row / model->targets;
    gsize start = (gsize)row * model->regressors;
    for (guint part = 0; part < parts && scene_mode_is_live(scene, mode); part++) {
      if (curves.offered++ >= MAX_CURVES)
        continue;
      gsize first = start + (gsize)part * curves.length;
      curves.curve[curves.count] = (Curve){
          model_curve_label(scene->model, mode, row % model->targets, by_input ? (int)part : -1),
          canvas_palette(model->targets * parts == 1 ? mode : curves.count),
          model->coefficients + first,
          model->std_errors ? model->std_errors + first : NULL,
          model->coefficients + start + (gsize)parts * curves.length,
      };
      curves.count++;
    }
  }
  return curves;
}

static Curves echo_curves(const Scene *scene) {
  guint shape[3];
  Curves curves = {.storage = gst_sysident_get_array(scene->report, "impulse-response", 3, shape)};
  if (!curves.storage)
    return curves;
  curves.length = shape[2];
  curves.offered = shape[0] * shape[1];
  curves.count = MIN(curves.offered, MAX_CURVES);
  for (guint i = 0; i < curves.count; i++)
    curves.curve[i] = (Curve){
        .label = g_strdup_printf("reference %u → microphone %u", i % shape[1], i / shape[1]),
        .colour = canvas_palette(i),
        .values = curves.storage + (gsize)i * curves.length,
    };
  return curves;
}

static Curves response_curves(const Scene *scene) {
  return scene->model ? model_curves(scene, TRUE) : echo_curves(scene);
}

static Plot begin_curves(cairo_t *cr, Box box, const char *title, const Curves *curves, Axis x,
                         Axis y) {
  g_autofree char *heading =
      curves->offered > curves->count
          ? g_strdup_printf("%s (%u of %u)", title, curves->count, curves->offered)
          : g_strdup(title);
  Plot plot = plot_begin(cr, box, heading, x, y);
  for (guint i = 0; i < curves->count; i++)
    plot_legend(&plot, curves->curve[i].colour, curves->curve[i].label);
  return plot;
}

static double *evenly_spaced(guint count, double first, double step) {
  double *values = g_new(double, MAX(count, 1));
  for (guint i = 0; i < count; i++)
    values[i] = first + i * step;
  return values;
}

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
  if (scene->model)
    draw_over_lag(cr, box, "Impulse response, with 95% intervals", &curves, "lag (frames)", 1);
  else
    draw_over_lag(cr, box, "Echo path", &curves, "lag (ms)", 1000.0 / scene->rate);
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
