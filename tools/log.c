/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "log.h"

#include "audioin.h"
#include "console.h"
#include "csvsplit.h"
#include "elements.h"
#include "gstsysidentnames.h"
#include "gstsysidentsamples.h"
#include "gstsysidentvalues.h"

#include "result.h"
#include "runner.h"

#include <math.h>
#include <string.h>

enum {
  READ_AHEAD_BUFFERS = 16,
  FIRST_ROOM = 1024, /* rows */
};

/* In Unix time. */
#define YEAR_2000 946684800.0
#define YEAR_2100 4102444800.0

static guint count_columns(const char *columns) {
  g_auto(GStrv) items = columns && *columns ? csv_split_list(columns) : NULL;
  return items ? g_strv_length(items) : 0;
}

static Pipeline *start_reading(const Options *options, const char *file, const char *columns) {
  Pipeline *pipeline = pipeline_new(file);
  pipeline->tolerant = TRUE;
  GstElement *parser = element_new("csvparse");
  settings_apply(options, parser);
  g_object_set(parser, "emit-time", TRUE, "columns", *columns ? columns : NULL, NULL);
  if (options->time)
    g_object_set(parser, "time-column", options->time, NULL);
  pipeline_add(pipeline, pipeline_add_file(pipeline, file), parser);
  pipeline_add_sink(pipeline, parser, READ_AHEAD_BUFFERS);
  return pipeline;
}

/* Keeps the latest names event; the pad itself forgets it on an error. */
static GstPadProbeReturn keep_names(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                    gpointer kept) {
  if (gst_sysident_event_is_names(GST_PAD_PROBE_INFO_EVENT(info)))
    gst_event_replace(kept, GST_PAD_PROBE_INFO_EVENT(info));
  return GST_PAD_PROBE_OK;
}

static void take_rows(Log *log, GstSample *sample, gsize *room) {
  GstSysidentStream stream;
  GstMapInfo map;
  if (!gst_sysident_stream_from_caps(&stream, gst_sample_get_caps(sample)) ||
      !gst_buffer_map(gst_sample_get_buffer(sample), &map, GST_MAP_READ))
    fail("\"%s\" gave rows that cannot be read.", log->file);
  sysident_log *rows = &log->rows;
  const gsize count = map.size / stream.frame_size, channels = stream.channels - 1;
  if ((rows->rows + count) * stream.channels > LOG_MOST_VALUES)
    fail("\"%s\" has more than %d values in these columns, the most that is held. Take a part "
         "with --set last-line=%u, or stream it through csvparse and rlsident.",
         log->file, LOG_MOST_VALUES, LOG_MOST_VALUES / stream.channels);
  if (rows->rows + count > *room) {
    *room = 2 * (rows->rows + count) + FIRST_ROOM;
    rows->values = g_renew(double, rows->values, *room *channels);
    rows->times = g_renew(double, rows->times, *room);
  }
  const double *from = (const double *)(gconstpointer)map.data;
  copy_channels(from, stream.channels, rows->values + rows->rows * channels, channels, channels,
                count);
  copy_channels(from + channels, stream.channels, rows->times + rows->rows, 1, 1, count);
  gst_buffer_unmap(gst_sample_get_buffer(sample), &map);
  rows->rows += count;
  rows->channels = channels;
  log->rate = stream.rate;
}

void log_ignore_time(Log *log) {
  g_clear_pointer(&log->time_column, g_free);
  log->period = 1.0 / log->rate;
  log->has_clock = log->rate > 1;
  for (gsize row = 0; row < log->rows.rows; row++)
    log->rows.times[row] = (double)row * log->period;
}

/* Seconds, unless the size of the first time shows it to be Unix time in a smaller unit. */
static void assume_unit(Log *log) {
  static const struct {
    const char *name;
    double per_second;
  } units[] = {{"milliseconds since 1970", 1e3},
               {"microseconds since 1970", 1e6},
               {"nanoseconds since 1970", 1e9}};
  double first = NAN;
  for (gsize row = 0; row < log->rows.rows && isnan(first); row++)
    first = log->rows.times[row];
  log->assumed_unit = "seconds";
  for (gsize i = 0; i < G_N_ELEMENTS(units); i++) {
    const double seconds = first / units[i].per_second;
    if (!(seconds > YEAR_2000 && seconds < YEAR_2100))
      continue;
    log->assumed_unit = units[i].name;
    log->period /= units[i].per_second;
    for (gsize row = 0; row < log->rows.rows; row++)
      log->rows.times[row] /= units[i].per_second;
  }
}

/* A column with no name is called as the user called it, such as "#2". */
static void take_names(Log *log, const GstStructure *fields, const char *columns) {
  const guint channels = log->rows.channels;
  g_auto(GStrv) names = fields ? gst_sysident_get_strings(fields, "names", channels + 1) : NULL;
  log->names = g_new0(char *, channels + 1);
  g_auto(GStrv) asked = count_columns(columns) == channels ? csv_split_list(columns) : NULL;
  for (guint i = 0; i < channels; i++)
    log->names[i] = g_strdup(names && *names[i] ? names[i] : asked ? asked[i] : "");
  log->time_column = fields ? g_strdup(gst_structure_get_string(fields, "time-column")) : NULL;
  if (!log->time_column) {
    log_ignore_time(log);
    return;
  }
  gboolean seconds = FALSE;
  gst_structure_get_boolean(fields, "time-is-seconds", &seconds);
  log->period = gst_sysident_get_number(fields, "sample-period", NAN);
  log->has_clock = TRUE;
  if (!seconds)
    assume_unit(log);
}

/* csvparse would suggest another encoding for a file that is no text at all. */
G_NORETURN static void refuse(const Pipeline *pipeline, const char *file) {
  if (strstr(pipeline->error->message, "encoding") && is_audio(file))
    fail("\"%s\" is not a table in text. Save a spreadsheet as CSV, unpack an archive, or give "
         "audio to sysident response.",
         file);
  pipeline_fail(pipeline, pipeline->error);
}

Log *log_read(const Options *options, const char *file, const char *inputs, const char *outputs,
              gboolean optional) {
  if ((inputs && !*inputs) || (outputs && !*outputs))
    fail_usage("--input and --output need at least one column.");
  g_autoptr(Log) log = g_new0(Log, 1);
  g_autoptr(GstEvent) names = NULL;
  g_autofree char *columns =
      g_strjoin(",", inputs ? inputs : outputs, inputs ? outputs : NULL, NULL);
  g_autoptr(Pipeline) pipeline = start_reading(options, file, columns);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(pipeline->sink, "sink");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, keep_names, &names, NULL);
  log->file = file;
  pipeline_start(pipeline);
  gsize room = 0;
  for (GstSample *sample; (sample = pipeline_pull(pipeline)); gst_sample_unref(sample)) {
    take_rows(log, sample, &room);
    show_progress("Rows read", log->rows.rows, 0);
  }
  if (pipeline->error && optional)
    return NULL;
  if (pipeline->error)
    refuse(pipeline, file);
  log->outputs = count_columns(outputs);
  if (log->rows.rows == 0 || log->rows.channels < log->outputs + count_columns(inputs))
    fail("\"%s\" has no rows of these columns.", file);
  log->inputs = log->rows.channels - log->outputs;
  take_names(log, names ? gst_event_get_structure(names) : NULL, columns);
  return g_steal_pointer(&log);
}

void log_free(Log *log) {
  g_free(log->rows.values);
  g_free(log->rows.times);
  g_strfreev(log->names);
  g_free(log->time_column);
  g_free(log);
}

const char *log_unit(const Log *log, double time) {
  return log->has_clock ? "s" : time == 1 ? "row" : "rows";
}

void log_screen(Log *log, sysident_screening (*screen)(sysident_log *, unsigned)) {
  const sysident_screening found = screen(&log->rows, log->inputs);
  if (found.codes)
    note("In \"%s\", %zu value%s stood for a failed reading.", log->file, COUNTED(found.codes));
  if (found.repeats)
    note("In \"%s\" an output is measured less often than it is logged. Left out %zu repeat%s.",
         log->file, COUNTED(found.repeats));
}

static void tell_tidying(const Log *log, const sysident_tidying *did) {
  const char *file = log->file;
  if (log->assumed_unit)
    note("The time column \"%s\" names no unit, and is taken to be in %s.", log->time_column,
         log->assumed_unit);
  if (did->reversed)
    note("\"%s\" has its newest row first, and was turned round.", file);
  if (did->out_of_order)
    note("\"%s\" was sorted by time, which went back at %zu row%s.", file,
         COUNTED(did->out_of_order));
  if (did->restarts)
    note("In \"%s\" the clock starts again at %zu row%s. The runs were laid end to end, and "
         "nothing is carried from one to the next.",
         file, COUNTED(did->restarts));
  if (did->untimed)
    note("Left out %zu row%s of \"%s\" with no time.", COUNTED(did->untimed), file);
  if (did->repeats)
    note("Left out %zu row%s of \"%s\" with a repeated time.", COUNTED(did->repeats), file);
  if (did->interpolated)
    note(
        "In \"%s\" the columns have rows of their own. At the times of \"%s\", %zu column%s had to "
        "be interpolated.",
        file, log->names[log->rows.channels - 1], COUNTED(did->interpolated));
  if (did->held)
    note("In \"%s\" the columns have rows of their own. In %zu input%s, each value was held until "
         "the next.",
         file, COUNTED(did->held));
  if (did->coarse)
    warn("In \"%s\" several rows share each time. They were spread evenly, %g s apart, which is "
         "wrong if they are of different sensors.",
         file, did->period);
  if (did->resampled)
    note("\"%s\" was resampled to even steps of %g s.", file, did->period);
  if (did->unchanged)
    note("\"%s\" has rows only where a value changes. Put in %zu unchanged row%s, %g s apart.",
         file, COUNTED(did->unchanged), did->period);
  if (did->missing)
    note("\"%s\" lacks %zu row%s on its even steps of %g s.", file, COUNTED(did->missing),
         did->period);
  if (did->breaks > did->restarts)
    note("\"%s\" has %zu long gap%s, across which nothing is carried.", file,
         COUNTED(did->breaks - did->restarts));
}

static void tidy_if(Log *log, double period, size_t *places, gboolean only_to_merge) {
  sysident_log tidy;
  sysident_tidying did;
  sysident_error error;
  check_status(sysident_log_tidy(&log->rows, log->inputs, period, &tidy, places, &did, &error),
               &error);
  if (only_to_merge && !did.interpolated && !did.held) {
    g_free(tidy.values);
    g_free(tidy.times);
    return;
  }
  if (tidy.values) {
    g_free(log->rows.values);
    g_free(log->rows.times);
    log->rows = tidy;
  }
  if (did.period == 0) {
    if (log->time_column)
      warn("The times of \"%s\" do not advance, so its rows are taken as they come.", log->file);
    log_ignore_time(log);
    return;
  }
  if (log->time_column || did.resampled)
    log->period = did.period;
  tell_tidying(log, &did);
}

void log_tidy(Log *log, double period, size_t *places) {
  tidy_if(log, period, places, FALSE);
}

void log_merge(Log *log) {
  if (log_has_holes(log))
    tidy_if(log, SYSIDENT_KEEP_STEPS, NULL, TRUE);
}

Log *log_of_output(const Log *log, guint output) {
  Log *part = g_memdup2(log, sizeof *log);
  const sysident_log *rows = &log->rows;
  const guint width = log->inputs + 1;
  part->outputs = 1;
  part->time_column = g_strdup(log->time_column);
  part->rows =
      (sysident_log){g_new(double, rows->rows *width),
                     g_memdup2(rows->times, rows->rows * sizeof(double)), rows->rows, width};
  copy_channels(rows->values, rows->channels, part->rows.values, width, log->inputs, rows->rows);
  copy_channels(rows->values + log->inputs + output, rows->channels,
                part->rows.values + log->inputs, width, 1, rows->rows);
  part->names = g_new0(char *, width + 1);
  for (guint i = 0; i < width; i++)
    part->names[i] = g_strdup(log->names[i < log->inputs ? i : i + output]);
  return part;
}

void log_start_at_rest(Log *log, gsize rows) {
  sysident_log *own = &log->rows;
  const gsize row_size = own->channels * sizeof *own->values;
  own->values = g_realloc_n(own->values, own->rows + rows, row_size);
  own->times = g_renew(double, own->times, own->rows + rows);
  memmove(own->values + rows * own->channels, own->values, own->rows * row_size);
  memmove(own->times + rows, own->times, own->rows * sizeof *own->times);
  for (gsize row = 0; row < rows; row++) {
    for (gsize i = 0; i < own->channels; i++)
      own->values[row * own->channels + i] =
          i < log->inputs ? own->values[rows * own->channels + i] : NAN;
    own->times[row] = own->times[rows] - (double)(rows - row) * log->period;
  }
  own->rows += rows;
  log->rest = rows;
}

void log_add_empty_outputs(Log *log, guint outputs) {
  sysident_log *own = &log->rows;
  const guint width = own->channels + outputs;
  double *values = g_new(double, own->rows *width);
  for (gsize i = 0; i < own->rows * width; i++)
    values[i] = NAN;
  copy_channels(own->values, own->channels, values, width, own->channels, own->rows);
  g_free(own->values);
  own->values = values;
  own->channels = width;
}

gboolean log_has_holes(const Log *log) {
  gboolean whole = TRUE;
  for (gsize i = 0; i < log->rows.rows * log->rows.channels; i++)
    whole &= isfinite(log->rows.values[i]) != 0;
  return !whole;
}

sysident_log log_filled(const Log *log, guint channels, double **storage) {
  sysident_log filled = log->rows;
  *storage = NULL;
  if (channels > 0 && log_has_holes(log)) {
    filled.values = *storage =
        g_memdup2(filled.values, filled.rows * filled.channels * sizeof *filled.values);
    sysident_log_fill(&filled, channels);
  }
  return filled;
}
