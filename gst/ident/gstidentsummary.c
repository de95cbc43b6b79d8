/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentsummary.h"

#include "gstidentdynamics.h"
#include "gstsysidentmodel.h"
#include "gstsysidentvalues.h"

#include <math.h>
#include <string.h>

/* A response with more taps than fit on a screen is described, and only its largest are listed. */
#define MOST_LISTED 40
#define LARGEST_LISTED 8
#define ENERGY_TAIL 0.005 /* left out at each end of a response's span */

#define NAME_WIDTH 24

/* A number as text, with a decimal point in any locale. */
typedef struct {
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];
} Digits;

static Digits digits(const gchar *format, gdouble number) {
  Digits result;
  g_ascii_formatd(result.text, sizeof result.text, format, number);
  return result;
}

static gdouble field(const GstStructure *report, const gchar *name) {
  return gst_sysident_get_number(report, name, 0);
}

static void clear_energy(GstIdentEnergy *energy) {
  g_free(energy->scored);
  g_free(energy->residual);
  g_free(energy->output);
  *energy = (GstIdentEnergy){0};
}

static void clear_stretches(GstIdentSummary *summary) {
  for (guint i = 0; i < GST_IDENT_STRETCHES; i++)
    clear_energy(summary->energy + i);
}

static void add_energy(GstIdentEnergy *energy, guint targets, guint64 frames, const gdouble *scored,
                       const gdouble *residual_rms, const gdouble *output_rms) {
  if (!energy->residual) {
    energy->scored = g_new0(gdouble, targets);
    energy->residual = g_new0(gdouble, targets);
    energy->output = g_new0(gdouble, targets);
  }
  energy->frames += frames;
  for (guint i = 0; i < targets; i++) {
    energy->scored[i] += scored[i];
    energy->residual[i] += scored[i] * residual_rms[i] * residual_rms[i];
    energy->output[i] += scored[i] * output_rms[i] * output_rms[i];
  }
}

static void add_levels(GstIdentSummary *summary, const GstStructure *report, guint64 frames) {
  guint targets = 0;
  guint outputs = 0;
  guint counts = 0;
  g_autofree gdouble *scored = gst_sysident_get_array(report, "scored", 1, &counts);
  g_autofree gdouble *residual = gst_sysident_get_array(report, "residual-rms", 1, &targets);
  g_autofree gdouble *output = gst_sysident_get_array(report, "output-rms", 1, &outputs);
  const gboolean usable = residual && output && scored && targets == outputs && targets == counts;
  GstIdentEnergy *energy = summary->energy;
  if (!usable || targets != summary->targets)
    clear_stretches(summary);
  summary->targets = usable ? targets : 0;
  if (!usable)
    return;

  /* The stream's length is not known, so the late stretch moves up each time that it doubles. */
  if (2 * energy[GST_IDENT_LATEST].frames >= energy[GST_IDENT_WHOLE].frames) {
    clear_energy(energy + GST_IDENT_LATE);
    energy[GST_IDENT_LATE] = energy[GST_IDENT_LATEST];
    energy[GST_IDENT_LATEST] = (GstIdentEnergy){0};
  }
  for (guint i = 0; i < GST_IDENT_STRETCHES; i++)
    add_energy(energy + i, targets, frames, scored, residual, output);
}

void gst_ident_summary_add(GstIdentSummary *summary, const GstStructure *report) {
  const gdouble offset = field(report, "offset");
  const gdouble before = summary->last ? field(summary->last, "offset") : 0;
  /* The first frames are predicted by a model that knows nothing. Their errors would swamp all
   * others, so the first report counts only while it is the only one. */
  if (++summary->reports == 2)
    clear_stretches(summary);
  add_levels(summary, report, (guint64)(offset > before ? offset - before : offset));
  g_clear_pointer(&summary->last, gst_structure_free);
  summary->last = gst_structure_copy(report);
}

void gst_ident_summary_clear(GstIdentSummary *summary) {
  g_clear_pointer(&summary->last, gst_structure_free);
  clear_stretches(summary);
  *summary = (GstIdentSummary){0};
}

static void append_heading(GString *text, const GstStructure *report) {
  const gchar *element = gst_structure_get_string(report, "element");
  g_string_append_printf(text, "%s after %.0f frames: ", element ? element : "report",
                         field(report, "offset"));
}

/* With a constant in the model, the output's level is mostly its offset, and no yardstick. */
static void append_level(GString *text, const GstStructure *report, gdouble residual_power,
                         gdouble output_power) {
  gboolean intercept = FALSE;
  gst_structure_get_boolean(report, "intercept", &intercept);
  g_string_append_printf(text, "residual rms %s", digits("%.4g", sqrt(residual_power)).text);
  if (!intercept && residual_power > 0 && output_power > 0) {
    const gdouble decibels = 10 * log10(output_power / residual_power);
    g_string_append_printf(text, ", %s dB %s the output", digits("%.1f", fabs(decibels)).text,
                           decibels < 0 ? "above" : "below");
  }
}

static void append_echo(GString *text, const GstStructure *report) {
  const gchar *state = gst_structure_get_string(report, "state");
  if (state)
    g_string_append_printf(text, "%s, %s dB removed in all; now ", state,
                           digits("%.1f", field(report, "erle-total")).text);
  g_string_append_printf(
      text, "ERLE %s dB, delay %s ms, drift %s ppm", digits("%.1f", field(report, "erle")).text,
      digits("%.1f", field(report, "delay")).text, digits("%.1f", field(report, "drift")).text);
  g_string_append_printf(text, ", %.0f frames without a reference\n",
                         field(report, "reference-missing"));
}

static gdouble mean_square(const GstStructure *report, const gchar *name) {
  guint count = 0;
  g_autofree gdouble *values = gst_sysident_get_array(report, name, 1, &count);
  gdouble sum = 0;
  for (guint i = 0; values && i < count; i++)
    sum += values[i] * values[i] / count;
  return sum;
}

void gst_ident_summary_append_progress(const GstIdentSummary *summary, GString *text) {
  const GstStructure *report = summary->last;
  append_heading(text, report);
  if (gst_structure_has_field(report, "erle")) {
    append_echo(text, report);
    return;
  }
  append_level(text, report, mean_square(report, "residual-rms"),
               mean_square(report, "output-rms"));
  if (gst_structure_has_field(report, "carrier-offset"))
    g_string_append_printf(text, ", carrier offset %s Hz",
                           digits("%.5g", field(report, "carrier-offset")).text);
  if (gst_structure_has_field(report, "mode"))
    g_string_append_printf(text, ", in mode %.0f", field(report, "mode"));
  g_string_append_c(text, '\n');
}

/* One target's coefficients in one mode. */
typedef struct {
  const GstSysidentModel *model;
  const gdouble *values;
  const gdouble *imag;   /* NULL unless the model is complex */
  const gdouble *errors; /* may be NULL */
} Equation;

static gdouble size_of(const Equation *equation, guint index) {
  return equation->imag ? hypot(equation->values[index], equation->imag[index])
                        : fabs(equation->values[index]);
}

static void append_term(GString *text, const Equation *equation, guint index) {
  g_autofree gchar *name = gst_sysident_model_regressor_name(equation->model, index);
  const gint padding = MAX(0, NAME_WIDTH - (gint)g_utf8_strlen(name, -1));
  g_string_append_printf(text, "    %s%*s %14s", name, padding, "",
                         digits("%.7g", equation->values[index]).text);
  if (equation->imag)
    g_string_append_printf(text, " %13sj", digits("%+.7g", equation->imag[index]).text);
  if (equation->errors && equation->errors[index] > 0)
    g_string_append_printf(text, "  +- %s", digits("%.3g", equation->errors[index]).text);
  if (equation->imag && size_of(equation, index) > 0)
    g_string_append_printf(
        text, "  (%s at %s degrees)", digits("%.4g", size_of(equation, index)).text,
        digits("%.1f", 180 / G_PI * atan2(equation->imag[index], equation->values[index])).text);
  g_string_append_c(text, '\n');
}

/* The first tap at which the energy so far passes `wanted`. */
static guint tap_at_energy(const gdouble *taps, guint count, gdouble wanted) {
  guint tap = 0;
  for (gdouble energy = taps[0] * taps[0]; energy <= wanted && tap + 1 < count; tap++)
    energy += taps[tap + 1] * taps[tap + 1];
  return tap;
}

static gboolean among_largest(const gdouble *taps, guint count, guint tap) {
  guint larger = 0;
  for (guint i = 0; i < count && larger < LARGEST_LISTED; i++)
    larger += taps[i] > taps[tap] || (i < tap && taps[i] == taps[tap]);
  return taps[tap] != 0 && larger < LARGEST_LISTED;
}

static void append_long_response(GString *text, const Equation *equation, guint first,
                                 guint count) {
  g_autofree gdouble *taps = g_new0(gdouble, count); /* their sizes */
  const sysident_term term = sysident_layout_regressor(&equation->model->layout, first);
  gdouble sum = 0, sum_imag = 0;
  gdouble energy = 0;
  guint active = 0;
  for (guint i = 0; i < count; i++) {
    taps[i] = size_of(equation, first + i);
    sum += equation->values[first + i];
    sum_imag += equation->imag ? equation->imag[first + i] : 0;
    energy += taps[i] * taps[i];
    active += taps[i] != 0;
  }
  g_autofree gchar *name = gst_sysident_signal_name(
      &equation->model->layout, (const gchar *const *)equation->model->names, term.channel);
  g_autofree gchar *imag = g_strconcat(digits("%+.4g", sum_imag).text, "j", NULL);
  g_string_append_printf(text, "    %s, %u taps from lag %u: %u not zero, sum %s%s, norm %s\n",
                         name, count, term.lag, active, digits("%.4g", sum).text,
                         equation->imag ? imag : "", digits("%.4g", sqrt(energy)).text);
  if (active == 0)
    return;
  g_string_append_printf(text, "    99%% of the energy lies at lags %u to %u. The largest:\n",
                         term.lag + tap_at_energy(taps, count, ENERGY_TAIL * energy),
                         term.lag + tap_at_energy(taps, count, (1 - ENERGY_TAIL) * energy));
  for (guint i = 0; i < count; i++)
    if (among_largest(taps, count, i))
      append_term(text, equation, first + i);
}

/* The number of terms from `first` on that are lags of one channel. */
static guint response_length(const sysident_layout *layout, guint first) {
  switch (sysident_layout_regressor(layout, first).kind) {
  case SYSIDENT_TERM_INPUT:
    return layout->taps;
  case SYSIDENT_TERM_OUTPUT:
    return layout->feedback;
  default:
    return 1;
  }
}

/* Inputs with different dead times share one range of lags, in which the others' taps are 0. */
static gboolean is_dead_time(const Equation *equation, guint index) {
  const sysident_layout *layout = &equation->model->layout;
  return layout->feedback && layout->inputs.count > 1 && layout->taps > 1 && equation->errors &&
         equation->errors[index] == 0 && size_of(equation, index) == 0;
}

static void append_equation(GString *text, const GstSysidentModel *named, guint mode,
                            guint target) {
  const sysident_model *model = &named->model;
  const gsize row = (gsize)mode * model->targets + target;
  const Equation equation = {
      named, model->coefficients + row * model->regressors,
      model->coefficients_imag ? model->coefficients_imag + row * model->regressors : NULL,
      model->std_errors ? model->std_errors + row * model->regressors : NULL};
  g_autofree gchar *name = gst_sysident_model_target_name(named, target);
  g_string_append_printf(text, "  %s = the sum of these terms (coefficient +- standard error)\n",
                         name);
  for (guint first = 0, count = 0; first < model->regressors; first += count) {
    count = response_length(&named->layout, first);
    if (count > MOST_LISTED)
      append_long_response(text, &equation, first, count);
    else
      for (guint i = 0; i < count; i++)
        if (!is_dead_time(&equation, first + i))
          append_term(text, &equation, first + i);
  }
  if (model->noise && model->noise[row] > 0)
    g_string_append_printf(text, "    and noise of rms %s\n",
                           digits("%.4g", model->noise[row]).text);
}

static void append_transitions(GString *text, const sysident_model *model) {
  g_string_append(text, "\nTransition probabilities\n         ");
  for (guint to = 0; to < model->modes; to++)
    g_string_append_printf(text, "   to %-2u", to);
  for (guint from = 0; from < model->modes; from++) {
    g_string_append_printf(text, "\n  from %-2u", from);
    for (guint to = 0; to < model->modes; to++)
      g_string_append_printf(text, "  %s",
                             digits("%.4f", model->transition[from * model->modes + to]).text);
  }
  g_string_append_c(text, '\n');
}

/* The index of a mode that has died stays in the report, with nothing in it. */
static gboolean is_vacant(const sysident_model *model, guint mode) {
  const gsize count = (gsize)model->targets * model->regressors;
  for (gsize i = 0; i < count; i++)
    if (model->coefficients[mode * count + i] != 0)
      return FALSE;
  return model->occupancy && model->occupancy[mode] == 0;
}

static void append_modes(GString *text, const GstSysidentModel *named) {
  const sysident_model *model = &named->model;
  for (guint mode = 0; mode < model->modes; mode++) {
    if (is_vacant(model, mode))
      continue;
    g_string_append_c(text, '\n');
    if (model->occupancy)
      g_string_append_printf(text, "Mode %u: %s%% of the frames\n", mode,
                             digits("%.1f", 100 * model->occupancy[mode]).text);
    for (guint target = 0; target < model->targets; target++)
      append_equation(text, named, mode, target);
  }
  if (model->carrier_offset)
    g_string_append_printf(text, "  Carrier offset: %s Hz\n",
                           digits("%.7g", *model->carrier_offset).text);
  if (model->transition)
    append_transitions(text, model);
}

static void append_fit(GString *text, const GstIdentSummary *summary, guint stretch,
                       const GstSysidentModel *model) {
  const GstIdentEnergy *energy = summary->energy + stretch;
  const gdouble frames = (gdouble)energy->frames;
  if (summary->reports == 1)
    g_string_append_printf(text, "\nFit over all %.0f frames, the start from nothing included\n",
                           frames);
  else
    g_string_append_printf(
        text, "\nFit over the last %.0f frames, each predicted before it was learnt\n", frames);
  for (guint target = 0; target < model->model.targets; target++) {
    g_autofree gchar *name = gst_sysident_model_target_name(model, target);
    g_string_append_printf(text, "  %s: ", name);
    const gdouble scored = energy->scored[target];
    if (scored > 0)
      append_level(text, summary->last, energy->residual[target] / scored,
                   energy->output[target] / scored);
    else
      g_string_append(text, "no frame had both a prediction and a measured value");
    if (scored > 0 && scored < frames)
      g_string_append_printf(text, ", in the %.0f that could be scored", scored);
    g_string_append_c(text, '\n');
  }
}

static void append_counts(GString *text, const GstStructure *report) {
  const gdouble outliers = field(report, "outliers");
  g_string_append_printf(text, "%.0f learnt from, %.0f outliers (%s%%), %.0f skipped\n",
                         field(report, "updates"), outliers,
                         digits("%.1f", 100 * outliers / MAX(1, field(report, "offset"))).text,
                         field(report, "skipped"));
}

/* Names the terms that the input has not told apart from others, and says what would. */
static void append_undetermined(GString *text, const GstStructure *report,
                                const GstSysidentModel *model) {
  const GValue *flags = gst_structure_get_value(report, "undetermined");
  guint count = 0;
  for (guint i = 0; flags && i < gst_value_array_get_size(flags); i++) {
    if (!g_value_get_boolean(gst_value_array_get_value(flags, i)) || ++count > LARGEST_LISTED)
      continue;
    g_autofree gchar *name = gst_sysident_model_regressor_name(model, i);
    g_string_append_printf(text, "%s%s", count == 1 ? "\nThe data do not determine " : ", ", name);
  }
  if (count > LARGEST_LISTED)
    g_string_append_printf(text, " and %u more terms", count - LARGEST_LISTED);
  if (count > 0)
    g_string_append(
        text, ".\nOther values would fit as well. Vary the input more, or use fewer terms.\n");
}

void gst_ident_summary_append(const GstIdentSummary *summary, GString *text) {
  g_autoptr(GstSysidentModel) model = gst_sysident_model_from_report(summary->last, NULL);
  g_string_append_c(text, '\n');
  if (!model) {
    gst_ident_summary_append_progress(summary, text);
    return;
  }
  append_heading(text, summary->last);
  append_counts(text, summary->last);
  append_modes(text, model);
  append_undetermined(text, summary->last, model);
  gst_ident_dynamics_append(text, summary->last, model);

  const GstIdentEnergy *whole = summary->energy + GST_IDENT_WHOLE;
  const GstIdentEnergy *late = summary->energy + GST_IDENT_LATE;
  if (summary->targets != model->model.targets || whole->frames == 0)
    return;
  append_fit(text, summary, GST_IDENT_WHOLE, model);
  if (late->frames > 0 && late->frames < whole->frames)
    append_fit(text, summary, GST_IDENT_LATE, model);
}
