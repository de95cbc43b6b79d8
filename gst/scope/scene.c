/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "scene.h"

#include "gstsysidentvalues.h"

#include <math.h>

/* Their course takes 16 MiB. */
#define MAX_FOLLOWED_COEFFICIENTS 4096
#define MAX_FOLLOWED_TARGETS 8

void scene_clear(Scene *scene) {
  gst_clear_structure(&scene->report);
  g_clear_pointer(&scene->model, gst_sysident_model_free);
  g_clear_pointer(&scene->sizes, g_free);
  g_clear_pointer(&scene->levels, history_free);
  g_clear_pointer(&scene->coefficients, history_free);
  g_clear_pointer(&scene->modes, history_free);
  *scene = (Scene){0};
}

const double *scene_coefficients(const Scene *scene) {
  return scene->sizes ? scene->sizes : scene->model->model.coefficients;
}

static double *sizes_of(const sysident_model *model) {
  const gsize count = (gsize)model->targets * model->regressors;
  double *sizes = g_new(double, count);
  for (gsize i = 0; i < count; i++)
    sizes[i] = hypot(model->coefficients[i], model->coefficients_imag[i]);
  return sizes;
}

gboolean scene_mode_is_live(const Scene *scene, guint mode) {
  const sysident_model *model = &scene->model->model;
  return !model->occupancy || model->occupancy[mode] > 0 || model->mode == (int)mode;
}

gboolean scene_has_clock(const Scene *scene) {
  return scene->rate > 1;
}

static gboolean same_kind(const GstSysidentModel *one, const GstSysidentModel *other) {
  if (!one || !other)
    return one == other;
  return one->switching == other->switching && one->model.targets == other->model.targets &&
         one->model.regressors == other->model.regressors;
}

static void follow_level(Scene *scene, const char *field, guint level) {
  guint targets = 0;
  g_autofree double *rms = gst_sysident_get_array(scene->report, field, 1, &targets);
  for (guint target = 0; rms && target < MIN(targets, MAX_FOLLOWED_TARGETS); target++)
    history_put(scene->levels, target * LEVELS_PER_TARGET + level, rms[target]);
}

static void follow_model(Scene *scene) {
  const sysident_model *model = &scene->model->model;
  follow_level(scene, "residual-rms", LEVEL_RESIDUAL);
  follow_level(scene, "output-rms", LEVEL_OUTPUT);

  gsize per_mode = (gsize)model->targets * model->regressors;
  for (guint i = 0; i < MIN(model->modes * per_mode, MAX_FOLLOWED_COEFFICIENTS); i++)
    history_put(scene->coefficients, i,
                scene_mode_is_live(scene, i / per_mode) ? scene_coefficients(scene)[i] : NAN);

  guint lanes = scene->model->switching ? MAX(model->modes + 1, scene->modes->series->len) : 0;
  for (guint lane = 0; lane < lanes; lane++)
    history_put(scene->modes, lane, (int)lane == model->mode + 1);
}

static void follow_echo(Scene *scene) {
  history_put(scene->levels, ECHO_ERLE, gst_sysident_get_number(scene->report, "erle", NAN));
  history_put(scene->levels, ECHO_DELAY, gst_sysident_get_number(scene->report, "delay", NAN));
  history_put(scene->levels, ECHO_DRIFT, gst_sysident_get_number(scene->report, "drift", NAN));
}

gboolean scene_add(Scene *scene, const GstStructure *report, guint rate, GError **error) {
  GstSysidentModel *model = NULL;
  if (!gst_structure_has_field(report, "erle")) {
    model = gst_sysident_model_from_report(report, error);
    if (!model)
      return FALSE;
  }
  guint64 offset = 0;
  gst_structure_get_uint64(report, "offset", &offset);
  /* The stream may have been resampled since it passed the identifier. */
  gint own_rate = 0;
  if (gst_structure_get_int(report, "rate", &own_rate) && own_rate > 0)
    rate = own_rate;
  g_clear_pointer(&scene->sizes, g_free);
  if (!scene->report || offset < scene->offset || !same_kind(model, scene->model)) {
    scene_clear(scene);
    scene->levels = history_new();
    scene->coefficients = history_new();
    scene->modes = history_new();
  }

  gst_clear_structure(&scene->report);
  g_clear_pointer(&scene->model, gst_sysident_model_free);
  scene->report = gst_structure_copy(report);
  scene->model = model;
  scene->sizes = model && model->layout.is_complex ? sizes_of(&model->model) : NULL;
  scene->seconds += (double)(offset - scene->offset) / rate;
  scene->offset = offset;
  scene->rate = rate;

  history_advance(scene->levels, scene->seconds);
  history_advance(scene->coefficients, scene->seconds);
  history_advance(scene->modes, scene->seconds);
  if (model)
    follow_model(scene);
  else
    follow_echo(scene);
  return TRUE;
}
