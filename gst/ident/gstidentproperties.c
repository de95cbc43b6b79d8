/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentproperties.h"

#include <sysident.h>

#define PARAM_CONTROLLABLE (GST_IDENT_PARAM_PLAYING | GST_PARAM_CONTROLLABLE)

GType gst_ident_enum_type(gsize *type, const gchar *name, const GEnumValue *values) {
  if (g_once_init_enter(type))
    g_once_init_leave(type, g_enum_register_static(name, values));
  return *type;
}

static GType instruction_set_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      {SYSIDENT_ISA_AUTO, "The fastest that this processor runs", "auto"},
      {SYSIDENT_ISA_BASELINE, "SSE2 on x86-64, NEON on AArch64", "baseline"},
      {SYSIDENT_ISA_AVX2, "AVX2 with FMA", "avx2"},
      {SYSIDENT_ISA_AVX512, "AVX-512", "avx512"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstIdentInstructionSet", values);
}

void gst_ident_install_properties(GObjectClass *klass, GParamSpec *const *specs) {
  for (GObjectClass *parent = klass; !klass->set_property;) {
    parent = g_type_class_peek_parent(parent);
    klass->set_property = parent->set_property;
    klass->get_property = parent->get_property;
  }
  /* They are stored by name, so one id serves them all. */
  for (; *specs; specs++)
    g_object_class_install_property(klass, 1, *specs);
}

/* The arrays name no element type and the counts no tight limit. GObject would only log a value
 * that it refuses and run on with the default; this way a wrong one is an error with a cure. */
static GParamSpec *layout_spec(const sysident_field *field, const sysident_layout *defaults) {
  const GParamFlags flags = GST_IDENT_PARAM_READY & ~G_PARAM_STATIC_NICK;
  const gdouble value = sysident_field_number(field, defaults);
  g_autofree gchar *nick = g_strdelimit(g_strdup(field->name), "-", ' ');
  *nick = g_ascii_toupper(*nick);
  if (field->type == SYSIDENT_FIELD_CHANNELS)
    return gst_param_spec_array(field->name, nick, field->description, NULL, flags);
  if (field->type == SYSIDENT_FIELD_BOOL)
    return g_param_spec_boolean(field->name, nick, field->description, value != 0, flags);
  return g_param_spec_uint(field->name, nick, field->description, 0, G_MAXINT, (guint)value, flags);
}

static void install_layout_properties(GObjectClass *klass, const sysident_layout *defaults) {
  const sysident_field *field = NULL;
  for (guint i = 0; (field = sysident_layout_field(i)); i++)
    gst_ident_install_properties(klass, (GParamSpec *[]){layout_spec(field, defaults), NULL});
}

static void install_tuning_properties(GObjectClass *klass, const sysident_tuning *tuning) {
  GParamSpec *const specs[] = {
      g_param_spec_double("lambda", "Lambda",
                          "Forgetting factor per frame (1: never forget, 0: the memory is "
                          "chosen from the data)",
                          0, 1, tuning->lambda, PARAM_CONTROLLABLE),
      g_param_spec_double("eta", "Eta",
                          "Above 0: weight each frame by 1 / (|error| + eta), in the output's "
                          "units, in place of the robust weight",
                          0, G_MAXDOUBLE, tuning->eta, PARAM_CONTROLLABLE),
      g_param_spec_double("epsilon", "Epsilon",
                          "Above 0: S-RLS with this discard threshold, in the coefficients' units",
                          0, G_MAXDOUBLE, tuning->epsilon, PARAM_CONTROLLABLE),
      g_param_spec_double("beta", "Beta",
                          "Above 0: l0-RLS with this Geman-McClure sharpness, in 1 / the "
                          "coefficients' units",
                          0, G_MAXDOUBLE, tuning->beta, PARAM_CONTROLLABLE),
      g_param_spec_double("penalty", "Penalty",
                          "Weight of the l0 term that beta switches on, in the output's units "
                          "squared",
                          0, G_MAXDOUBLE, tuning->penalty, PARAM_CONTROLLABLE),
      g_param_spec_double("gamma-bar", "Gamma bar",
                          "Above 0: update only when |error| exceeds it, in the output's units "
                          "(-1: sqrt(5) times the estimated noise deviation)",
                          SYSIDENT_GAMMA_AUTO, G_MAXDOUBLE, tuning->gamma_bar, PARAM_CONTROLLABLE),
      g_param_spec_boolean("adapt", "Adapt", "Learn from the stream; false freezes the model",
                           tuning->adapt, PARAM_CONTROLLABLE),
      NULL,
  };
  gst_ident_install_properties(klass, specs);
}

static void install_estimator_properties(GObjectClass *klass, const sysident_settings *defaults) {
  GParamSpec *const specs[] = {
      g_param_spec_boolean("robust", "Robust",
                           "Down-weight outliers, against a noise scale that is found from the "
                           "stream; false is ordinary least squares",
                           defaults->robust, GST_IDENT_PARAM_READY),
      g_param_spec_boolean("prune", "Prune",
                           "Find the active terms and hold the others at exactly zero; not with "
                           "epsilon or beta",
                           defaults->prune, GST_IDENT_PARAM_READY),
      g_param_spec_double("initial-covariance", "Initial covariance",
                          "Above 0: P(0) is this times the identity, in 1 / the regressors' units "
                          "squared (0: no prior)",
                          0, G_MAXDOUBLE, defaults->initial_covariance, GST_IDENT_PARAM_READY),
      gst_param_spec_array("initial-coefficients", "Initial coefficients",
                           "A flat list in the order of the report's coefficients, as in "
                           "\"<1,0.5>\" (empty: zeros)",
                           NULL, GST_IDENT_PARAM_READY),
      g_param_spec_string("model-location", "Model location",
                          "Start from the last report in this identlog file, regressor layout "
                          "included",
                          NULL, GST_IDENT_PARAM_READY),
      g_param_spec_enum("instruction-set", "Instruction set", "The kernels to run",
                        instruction_set_type(), defaults->isa, GST_IDENT_PARAM_READY),
      NULL,
  };
  gst_ident_install_properties(klass, specs);
}

static void install_report_properties(GObjectClass *klass) {
  GParamSpec *const specs[] = {
      g_param_spec_uint("report-every", "Report every",
                        "Frames between reports (0: max(100, rate / 10), and at least 16 for each "
                        "coefficient above 4096 regressors)",
                        0, G_MAXUINT, 0, GST_IDENT_PARAM_PLAYING),
      g_param_spec_boolean("post-messages", "Post messages", "Post each report on the bus", TRUE,
                           GST_IDENT_PARAM_PLAYING),
      NULL,
  };
  gst_ident_install_properties(klass, specs);
}

void gst_ident_install_shared_properties(GObjectClass *klass) {
  const sysident_settings defaults = sysident_default_settings();
  install_layout_properties(klass, &defaults.layout);
  install_tuning_properties(klass, &defaults.tuning);
  install_estimator_properties(klass, &defaults);
  install_report_properties(klass);
}

GParamSpec *gst_ident_output_spec(GType type) {
  return g_param_spec_enum("output", "Output", "What the src pad carries", type,
                           SYSIDENT_OUTPUT_RESIDUAL, GST_IDENT_PARAM_READY);
}
