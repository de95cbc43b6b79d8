/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident fit: tidies a log, finds the model's structure, has rlsident fit it, and scores it. */
#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "jobs.h"
#include "joint.h"
#include "result.h"
#include "scores.h"
#include "track.h"
#include "transfer.h"

#include <string.h>

/* A step test changes its inputs only in this first share of its rows. It is given twice as many
 * rows of rest, which is more than the longest dead time that is searched for. */
#define STEP_TEST_SHARE 0.1
#define POOR_FIT 5.0 /* percent */
/* Errors of this many times the noise are mostly the outliers'. */
#define SWAMPED 3.0

/* Outputs that are fitted together, and what comes of it. */
typedef struct {
  Log *log, *validation; /* the second may be NULL */
  Structure structure;
  GstStructure *report;
  Track *course; /* may be NULL */
} Part;

static gboolean ever_changes(const sysident_log *rows, guint channel) {
  double later = NAN;
  for (gsize row = rows->rows; row-- > 0;) {
    const double value = rows->values[row * rows->channels + channel];
    if (isfinite(value) && isfinite(later) && value != later)
      return TRUE;
    later = isfinite(value) ? value : later;
  }
  return FALSE;
}

static gboolean are_equal(const sysident_log *rows, guint one, guint other) {
  for (const double *row = rows->values; row < rows->values + rows->rows * rows->channels;
       row += rows->channels)
    if (row[one] != row[other] && !(isnan(row[one]) && isnan(row[other])))
      return FALSE;
  return TRUE;
}

static void check_columns(const Log *log) {
  for (guint channel = 0; channel < log->rows.channels; channel++) {
    g_autofree char *name = log_channel_name(log, channel);
    const gboolean constant = !ever_changes(&log->rows, channel);
    if (constant && channel >= log->inputs)
      fail("Nothing was learnt: the output \"%s\" is empty or never changes.", name);
    if (constant)
      warn("The input \"%s\" is empty or never changes, so its effect is undetermined.", name);
    for (guint input = 0; channel >= log->inputs && input < log->inputs; input++)
      if (are_equal(&log->rows, input, channel))
        fail("The output \"%s\" is identical to an input, so there is nothing to fit.", name);
  }
}

/* Without rows before its step, the log could not tell the gain from the constant. */
static void rest_before_step_test(Log *log) {
  const gsize last = sysident_log_last_move(&log->rows, log->inputs);
  const double opening = STEP_TEST_SHARE * (double)log->rows.rows;
  if (last == 0 || (double)last > opening)
    return;
  log_start_at_rest(log, (gsize)(2 * opening));
  note("\"%s\" looks like a step test, so %zu rows of rest were put before it.", log->file,
       log->rest);
}

static void tell_findings(const Log *log, const sysident_structure *found) {
  if (found->interpolate)
    note("Short holes in the inputs of \"%s\" were filled by interpolation.", log->file);
  if (found->regulated) {
    warn("An input follows from the output alone, as under a controller with a fixed set point. "
         "Such a log shows little of the plant: log again, and move the set point.");
    return;
  }
  for (guint input = 0; input < MIN(log->inputs, G_N_ELEMENTS(found->gain_variances)); input++)
    if (isinf(found->gain_variances[input]))
      warn("The input \"%s\" is one sine wave, so the model holds at its frequency alone.",
           log->names[input]);
}

static GstElement *element_as_set(const Options *options) {
  GstElement *element = gst_object_ref_sink(element_new("rlsident"));
  g_object_set(element, "intercept", TRUE, NULL);
  settings_apply(options, element);
  return element;
}

static Structure choose_structure(const Options *options, const Log *log, int order) {
  Structure chosen = {
      .order = MAX(order, 0), .taps = MAX(order, 1), .dead_times = g_new(guint, log->inputs)};
  for (guint input = 0; input < log->inputs; input++)
    chosen.dead_times[input] = MAX(options->dead_time, 0);
  if (options->is_static || identify_terms_are_set(options))
    return chosen;

  g_autoptr(GstElement) element = element_as_set(options);
  gboolean robust = TRUE, intercept = TRUE;
  gint noise_model = 0;
  g_object_get(element, "robust", &robust, "intercept", &intercept, "noise-model", &noise_model,
               NULL);
  sysident_structure found = {.order = order == NOT_GIVEN ? SYSIDENT_FIND : order,
                              .dead_time = options->dead_time == NOT_GIVEN ? SYSIDENT_FIND
                                                                           : options->dead_time,
                              .intercept = intercept,
                              .robust = robust,
                              .noise_model = noise_model,
                              .dead_times = chosen.dead_times};
  sysident_error error;
  check_status(sysident_find_structure(&log->rows, log->inputs, &found, &error), &error);
  tell_findings(log, &found);
  chosen = (Structure){
      found.order,       found.taps, chosen.dead_times,
      found.interpolate, NULL,       g_memdup2(found.gain_variances, sizeof found.gain_variances)};
  const guint terms = log->inputs * found.taps + log->outputs * found.order + intercept;
  if (found.has_start && found.order > 0)
    chosen.start = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(double)), found.start,
                                       log->outputs * terms);
  return chosen;
}

static void widen_gain_errors(GstStructure *report, const Structure *structure) {
  guint shape[2];
  g_autofree double *errors = gst_sysident_get_array(report, "gain-errors", 2, shape);
  if (!errors || !structure->gain_variances)
    return;
  const guint count = shape[0] * shape[1];
  g_auto(GValue) determined = G_VALUE_INIT, flag = G_VALUE_INIT;
  gst_value_array_init(&determined, count);
  g_value_init(&flag, G_TYPE_BOOLEAN);
  for (guint i = 0; i < count; i++) {
    const double variance = structure->gain_variances[i];
    g_value_set_boolean(&flag,
                        isfinite(variance) && gst_sysident_get_flag(report, "gain-determined", i));
    gst_value_array_append_value(&determined, &flag);
    errors[i] = hypot(errors[i], isfinite(variance) ? sqrt(variance) : 0);
  }
  gst_structure_set_value(report, "gain-determined", &determined);
  gst_sysident_set_array(report, "gain-errors", errors, 2, shape);
}

static void report_structure(GstStructure *report, const Log *log, const Structure *structure,
                             const sysident_layout *layout) {
  g_autofree double *dead_times = g_new(double, log->inputs);
  say("\nOrder %u", layout->feedback);
  if (log->has_clock && log->period > 0)
    say(", with a row every %g s", log->period);
  say("\n");
  for (guint input = 0; input < log->inputs; input++) {
    const guint rows = identify_delay_of(structure, layout, input);
    dead_times[input] = rows ? rows * log->period : 0;
    g_autofree char *name = log_channel_name(log, input);
    if (rows || layout->feedback)
      say("  Dead time of %s: %g %s\n", name, dead_times[input], log_unit(log, dead_times[input]));
  }
  gst_structure_set(report, "order", G_TYPE_INT, (gint)layout->feedback, NULL);
  gst_sysident_set_array(report, "dead-time", dead_times, 1, &log->inputs);
}

static void judge(const Scores *scores, const GstSysidentModel *model, const GstStructure *report) {
  const Log *log = scores->log;
  gboolean stable = TRUE, integrating = FALSE;
  gst_structure_get(report, "stable", G_TYPE_BOOLEAN, &stable, "integrating", G_TYPE_BOOLEAN,
                    &integrating, NULL);
  if (integrating || !stable)
    warn("The model does not settle, so its gain is undetermined. The system may integrate, drift "
         "or be unstable.");
  const double outliers = gst_sysident_get_number(report, "outliers", 0);
  for (guint i = 0; i < log->outputs && log->inputs > 0 && stable && !integrating; i++) {
    g_autofree char *name = log_channel_name(log, log->inputs + i);
    const double swamped = SWAMPED * model->model.noise[i];
    if (outliers > 0 && scores->one_step[i].error_rms > swamped &&
        scores->free_run[i].spread > swamped)
      note("The model of \"%s\" leaves its outliers out, but the scores count them.", name);
    else if (!(scores->free_run[i].fit >= POOR_FIT))
      warn("The inputs explain next to nothing of \"%s\". Input and output may be swapped, an "
           "input may be missing, or the system may be far from linear or switch between regimes.",
           name);
  }
}

static gboolean has_lags(const Options *options) {
  if (!identify_terms_are_set(options))
    return !options->is_static && (options->order != 0 || options->dead_time != 0);
  return options->order > 0 || options->dead_time > 0 || settings_find(options, "model-location") ||
         settings_number(options, "taps", 1) > 1 || settings_number(options, "delay", 0) > 0 ||
         settings_number(options, "feedback", 0) > 0;
}

/* A static fit may well have a lone row far out. */
static Log *read_screened(const Options *options, const char *file) {
  Log *log = log_read(options, file, options->input, options->output, FALSE);
  gboolean robust = TRUE;
  g_autoptr(GstElement) element = element_as_set(options);
  g_object_get(element, "robust", &robust, NULL);
  if (robust && has_lags(options))
    log_screen(log, sysident_log_screen);
  return log;
}

static Log *read_log(const Options *options) {
  Log *log = read_screened(options, options->files[0]);
  check_columns(log);
  if (has_lags(options)) {
    log_tidy(log, 0, NULL);
    sysident_log_fill_levels(&log->rows, log->inputs);
    rest_before_step_test(log);
  } else {
    log_merge(log);
  }
  return log;
}

static Log *read_validation(const Options *options, const Log *fitted, const Part *parts,
                            guint count) {
  gboolean lagged = has_lags(options) && identify_terms_are_set(options);
  for (const Part *part = parts; part < parts + count; part++) {
    lagged |= part->structure.order > 0 || part->structure.taps > 1;
    for (guint input = 0; input < fitted->inputs; input++)
      lagged |= part->structure.dead_times[input] > 0;
  }
  Log *log = read_screened(options, options->validate);
  if (lagged)
    log_tidy(log, fitted->has_clock && log->has_clock ? fitted->period : 0, NULL);
  else if (options->plot)
    log_tidy(log, SYSIDENT_KEEP_STEPS, NULL);
  else
    log_merge(log);
  return log;
}

static void validate(const Part *part, const GstSysidentModel *model, Figure *figure) {
  const Log *log = part->validation;
  g_autoptr(Scores) scores = scores_new(model, log);
  if (scores->free_run[0].rows == 0)
    fail("No row of \"%s\" can be scored: it is too short, or its values are missing.", log->file);
  scores_report(scores, part->report, "validation-fit", "validation-rms");
  scores_say(scores, model);
  if (figure) {
    g_autoptr(Figure) own = figure_for_log(log);
    scores_draw(scores, own);
    figure_append(figure, own);
  }
}

static GstPadProbeReturn refit_at_end(GstPad *pad, GstPadProbeInfo *info,
                                      gpointer user_data G_GNUC_UNUSED) {
  if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_EOS)
    g_signal_emit_by_name(GST_PAD_PARENT(pad), "refit");
  return GST_PAD_PROBE_OK;
}

static GstElement *whole_log_fitter(void) {
  GstElement *element = element_new("rlsident");
  g_object_set(element, "lambda", 1.0, "report-every", G_MAXUINT, NULL);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, refit_at_end, NULL, NULL);
  return element;
}

/* `figure` may be NULL. */
static void fit_part(const Options *options, Part *part, gboolean one_of_several, Figure *figure) {
  Log *log = part->log;
  g_autoptr(GstStructure) unchanged = NULL;
  identify(options, log, &part->structure, whole_log_fitter(), result_keep_last, &part->report,
           &unchanged);
  const guint64 frames = (guint64)gst_sysident_get_number(part->report, "offset", 0);
  gst_structure_set(part->report, "offset", G_TYPE_UINT64, frames - log->rest, NULL);
  g_autoptr(GstSysidentModel) narrow = result_model(unchanged);
  widen_gain_errors(part->report, &part->structure);
  g_autoptr(GstSysidentModel) model = result_model(part->report);

  result_say_model(part->report);
  report_structure(part->report, log, &part->structure, &model->layout);
  transfer_say(model, log);
  g_autoptr(Scores) scores = scores_new(model, log);
  scores_report(scores, part->report, "simulation-fit", "prediction-rms");
  scores_say(scores, model);
  judge(scores, model, part->report);

  /* A static fit takes its rows as they come, but a course over time needs them in order. */
  if ((figure || options->track) && !has_lags(options)) {
    log_tidy(log, SYSIDENT_KEEP_STEPS, NULL);
    scores_free(scores);
    scores = scores_new(model, log);
  }
  if (figure)
    scores_draw(scores, figure);
  if (part->validation)
    validate(part, model, figure);
  if (figure)
    transfer_draw(model, narrow, &part->structure, log, figure);
  if (options->track || (figure && !model->layout.feedback))
    part->course = track_new(options, log, &part->structure, one_of_several);
  if (figure && part->course)
    track_draw(part->course, figure);
}

static void clear_structure(Structure *structure) {
  g_free(structure->dead_times);
  g_free(structure->gain_variances);
  g_clear_pointer(&structure->start, g_array_unref);
}

/* Gains come only with feedback, so if one output has that, all get some. */
static void choose_structures(const Options *options, Part *parts, guint count) {
  guint highest = 0;
  for (Part *part = parts; part < parts + count; part++) {
    part->structure = choose_structure(options, part->log, options->order);
    highest = MAX(highest, part->structure.order);
  }
  for (Part *part = parts; part < parts + count; part++) {
    if (highest == 0 || part->structure.order > 0)
      continue;
    clear_structure(&part->structure);
    part->structure = choose_structure(options, part->log, 1);
  }
}

static void save_results(const Options *options, const Log *log, const Part *parts, guint count) {
  g_autofree GstStructure **reports = g_new(GstStructure *, count);
  g_autofree Track **courses = g_new(Track *, count);
  for (guint i = 0; i < count; i++) {
    reports[i] = parts[i].report;
    courses[i] = parts[i].course;
  }
  g_autoptr(GstStructure) joint = count > 1 ? joint_report(log, reports) : NULL;
  if (options->track)
    track_save(courses, count, options->track);
  result_save(options->save, joint ? joint : parts->report);
  result_print_json(options, joint ? joint : parts->report);
}

/* Where there is a search, each output of a plant gets its own order, dead times and poles. */
static void run(const Options *options) {
  identify_check_settings(options, "rlsident");
  g_autoptr(Log) log = read_log(options);
  const gboolean searches = has_lags(options) && !identify_terms_are_set(options);
  const guint count = searches && log->inputs > 0 ? log->outputs : 1;
  g_autofree Part *parts = g_new0(Part, count);
  for (guint i = 0; i < count; i++)
    parts[i].log = count > 1 ? log_of_output(log, i) : log;
  choose_structures(options, parts, count);
  g_autoptr(Log) other = options->validate ? read_validation(options, log, parts, count) : NULL;
  g_autoptr(Figure) figure = options->plot ? figure_for_log(log) : NULL;
  for (guint i = 0; i < count; i++) {
    parts[i].validation = other && count > 1 ? log_of_output(other, i) : other;
    say("%s", i ? "\n" : "");
    fit_part(options, &parts[i], count > 1, figure);
  }
  if (figure)
    figure_save(figure, options->plot);
  save_results(options, log, parts, count);
  for (Part *part = parts; part < parts + count; part++) {
    clear_structure(&part->structure);
    gst_structure_free(part->report);
    g_clear_pointer(&part->course, track_free);
    if (count > 1) {
      log_free(part->log);
      g_clear_pointer(&part->validation, log_free);
    }
  }
}

const Job job_fit = {
    .name = "fit",
    .purpose = "Fits a model to a log, and gives its gain, time constants and dead time.",
    .operands = "LOG [--input COLUMNS] --output COLUMNS",
    .least_files = 1,
    .most_files = 1,
    .options = (const char *const[]){"input", "output", "static", "order", "dead-time", "time",
                                     "validate", "save", "track", NULL},
    .required = (const char *const[]){"output", NULL},
    .save_operand = "MODEL.jsonl",
    .save_help = "The model, for sysident apply or model-location",
    .examples =
        "The order and each input's dead time are found unless given.\n"
        "--set takes the properties of csvparse and rlsident.\n\n"
        "Examples:\n"
        "  sysident fit heater.csv --input volts --output temp --plot heater.png\n"
        "  sysident fit monday.csv --input u --output y --validate tuesday.csv\n"
        "  sysident fit sensor.csv --input load,temp --output mV --static --track drift.csv\n"
        "  sysident fit old.txt --input '#1' --output '#2' --set encoding=UTF-16",
    .run = run,
};
