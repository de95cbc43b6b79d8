/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "track.h"

#include "elements.h"
#include "gstsysidentvalues.h"
#include "result.h"
#include "scope/panels.h"
#include "table.h"

#include <string.h>

/* A longer log is tracked in steps of several rows. */
#define MOST_STEPS 5000

typedef struct {
  const Log *log;
  const Structure *structure;
  GPtrArray *names; /* of the coefficients that were estimated */
  GArray *times;
  GArray *values; /* [step][coefficient, then standard error][name] */
} Track;

static void take_report(GstStructure *report, gpointer user_data) {
  Track *course = user_data;
  g_autoptr(GstSysidentModel) named = result_model(report);
  const sysident_model *model = &named->model;
  const gsize row = (gsize)gst_sysident_get_number(report, "offset", 1) - 1;
  if (row < course->log->rest || isnan(course->log->rows.times[row]))
    return;
  const gboolean first = course->times->len == 0;
  g_array_append_val(course->times, course->log->rows.times[row]);
  /* Until there are more rows than terms, any values would fit. */
  guint terms = 0;
  for (guint i = 0; i < model->regressors; i++)
    terms += identify_has_term(course->structure, &named->layout, i);
  const gboolean known = gst_sysident_get_number(report, "updates", 0) > terms;

  const double *arrays[] = {model->coefficients, model->std_errors};
  for (gsize kind = 0; kind < G_N_ELEMENTS(arrays); kind++) {
    for (guint i = 0; i < model->targets * model->regressors; i++) {
      if (!identify_has_term(course->structure, &named->layout, i % model->regressors))
        continue;
      g_array_append_vals(course->values, &(double){known && arrays[kind] ? arrays[kind][i] : NAN},
                          1);
      if (first && kind == 0)
        g_ptr_array_add(course->names, coefficient_name(named, i));
    }
  }
}

static void save(const Track *course, const Output *output) {
  const guint count = course->names->len;
  GPtrArray *names = g_ptr_array_new();
  g_ptr_array_add(names, g_strdup(course->log->has_clock ? "time" : "row"));
  for (guint i = 0; i < 2 * count; i++)
    g_ptr_array_add(names,
                    g_strconcat(i < count ? "" : "error of ",
                                g_ptr_array_index(course->names, i < count ? i : i - count), NULL));
  Table *table = table_create(output, names);
  g_autofree double *row = g_new(double, 2 * (gsize)count + 1);
  for (gsize step = 0; step < course->times->len; step++) {
    row[0] = g_array_index(course->times, double, step);
    memcpy(row + 1, &g_array_index(course->values, double, 2 * step * count),
           2 * sizeof *row * count);
    table_add_row(table, row);
  }
  table_finish(table);
}

static void draw(const Track *course, Figure *figure) {
  const gsize count = course->names->len;
  for (gsize i = 0; i < count; i++) {
    const double *values = &g_array_index(course->values, double, i);
    g_autofree char *title = g_strdup_printf("Coefficient of %s, with its 95%% interval",
                                             (char *)g_ptr_array_index(course->names, i));
    figure_add_panel(figure, title);
    figure_add_curve(figure, (Curve){.times = &g_array_index(course->times, double, 0),
                                     .values = values,
                                     .errors = values + count,
                                     .count = course->times->len,
                                     .stride = 2 * count,
                                     .colour = canvas_palette(1),
                                     .unsettled = TRUE});
  }
}

void track(const Options *options, const Log *log, const Structure *structure, Figure *figure) {
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
  g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(double));
  Track course = {log, structure, names, times, values};
  GstElement *element = element_new("rlsident");
  g_object_set(element, "report-every", (guint)((log->rows.rows - 1) / MOST_STEPS + 1), NULL);
  identify(options, log, structure, element, take_report, &course);
  if (options->track)
    save(&course, options->track);
  if (figure)
    draw(&course, figure);
}
