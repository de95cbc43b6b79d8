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

struct Track {
  const Log *log;
  const Structure *structure;
  gboolean one_of_several;
  GPtrArray *names; /* of the coefficients that were estimated */
  GArray *times;
  GArray *values; /* [step][coefficient, then standard error][name] */
};

static char *name_of(const Track *course, const GstSysidentModel *model, guint index) {
  g_autofree char *name = coefficient_name(model, index);
  g_autofree char *target = gst_sysident_model_target_name(model, 0);
  return course->one_of_several ? g_strdup_printf("%s → %s", name, target) : g_steal_pointer(&name);
}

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
        g_ptr_array_add(course->names, name_of(course, named, i));
    }
  }
}

void track_save(Track *const *courses, guint count, const Output *output) {
  GPtrArray *names = g_ptr_array_new();
  g_ptr_array_add(names, g_strdup(courses[0]->log->has_clock ? "time" : "row"));
  for (guint errors = 0; errors < 2; errors++)
    for (guint k = 0; k < count; k++)
      for (guint i = 0; i < courses[k]->names->len; i++)
        g_ptr_array_add(names,
                        g_strconcat(errors ? "error of " : "", courses[k]->names->pdata[i], NULL));
  g_autofree double *row = g_new(double, names->len);
  Table *table = table_create(output, names);
  for (gsize step = 0; step < courses[0]->times->len; step++) {
    double *cell = row;
    *cell++ = g_array_index(courses[0]->times, double, step);
    for (guint k = 0; k < 2 * count; k++) {
      const gsize width = courses[k % count]->names->len;
      memcpy(cell,
             &g_array_index(courses[k % count]->values, double, (2 * step + k / count) * width),
             width * sizeof *cell);
      cell += width;
    }
    table_add_row(table, row);
  }
  table_finish(table);
}

void track_draw(const Track *course, Figure *figure) {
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

Track *track_new(const Options *options, const Log *log, const Structure *structure,
                 gboolean one_of_several) {
  Track *course = g_new(Track, 1);
  *course = (Track){log,
                    structure,
                    one_of_several,
                    g_ptr_array_new_with_free_func(g_free),
                    g_array_new(FALSE, FALSE, sizeof(double)),
                    g_array_new(FALSE, FALSE, sizeof(double))};
  GstElement *element = element_new("rlsident");
  g_object_set(element, "report-every", (guint)((log->rows.rows - 1) / MOST_STEPS + 1), NULL);
  identify(options, log, structure, element, take_report, course, NULL);
  return course;
}

void track_free(Track *course) {
  g_ptr_array_unref(course->names);
  g_array_unref(course->times);
  g_array_unref(course->values);
  g_free(course);
}
