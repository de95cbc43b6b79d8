/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsident: identifies one linear model, y = H x, and outputs what it cannot explain.
 *
 *   gst-launch-1.0 -q identtestsrc taps=8 num-buffers=50 ! rlsident taps=8 ! identlog ! fakesink
 *
 * It posts "rlsident" messages with these fields, which docs/reports.md explains:
 *
 *   offset, timestamp, stream-time, running-time, duration   guint64
 *   coefficients, std-errors                                 gdouble [target][regressor]
 *   coefficients-imag (with complex, as is the next)         gdouble [target][regressor]
 *   carrier-offset                                           gdouble
 *   noise-rms, residual-rms, output-rms                      gdouble [target]
 *   sample-period                                            gdouble
 *   gain, gain-errors (with feedback, as are the next three) gdouble [target][input]
 *   time-constants, resonances                               gdouble [target][pole]
 *   simulation-fit                                           gdouble [target]
 *   stable, integrating, closed-loop, at-rest                gboolean
 *   noise-coefficients                                       gdouble [target][lag]
 *   scored                                                   gint [target]
 *   idle                                                     gboolean
 *   updates, outliers, skipped, changes                      guint64
 *   memory                                                   gdouble
 *   residual-white                                           gboolean [target]
 *   undetermined (only if a term is)                         gboolean [regressor]
 *   covariance, state (last report only)                     gdouble [regressor][regressor], GBytes
 *   element, format-version, rate, channels, channel-names, and the layout's properties
 */
#include "gstidentfilter.h"
#include "gstidentproperties.h"
#include "gstsysidentelements.h"

typedef GstIdentFilter GstRlsIdent;
typedef GstIdentFilterClass GstRlsIdentClass;

GType gst_rls_ident_get_type(void);
G_DEFINE_TYPE(GstRlsIdent, gst_rls_ident, GST_TYPE_IDENT_FILTER)
GST_ELEMENT_REGISTER_DEFINE(rlsident, "rlsident", GST_RANK_NONE, gst_rls_ident_get_type())

static GType output_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      GST_IDENT_OUTPUT_VALUES,
      {SYSIDENT_OUTPUT_SIMULATION, "The model's free run from the inputs alone", "simulation"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstRlsIdentOutput", values);
}

static GParamSpec *engine_spec(void) {
  static gsize type;
  static const GEnumValue values[] = {
      {SYSIDENT_ENGINE_AUTO, "Long above 1024 regressors, where the other settings allow it",
       "auto"},
      {SYSIDENT_ENGINE_EXACT, "The O(n^2) recursion, up to 4096 regressors", "exact"},
      {SYSIDENT_ENGINE_LONG, "Conjugate gradients on taps alone, up to 1048576", "long"},
      {0, NULL, NULL},
  };
  return g_param_spec_enum("engine", "Engine", "How the least-squares problem is solved",
                           gst_ident_enum_type(&type, "GstRlsIdentEngine", values),
                           SYSIDENT_ENGINE_AUTO, GST_IDENT_PARAM_READY);
}

static GType noise_model_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      {SYSIDENT_NOISE_AUTO, "Found from the data, if there are inputs and feedback", "auto"},
      {SYSIDENT_NOISE_NONE, "Noise in the equation (ARX)", "none"},
      {SYSIDENT_NOISE_WHITE, "White noise on the output (output error)", "white"},
      {SYSIDENT_NOISE_COLOURED, "Coloured noise on the output (Box-Jenkins)", "coloured"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstRlsIdentNoiseModel", values);
}

static void gst_rls_ident_class_init(GstRlsIdentClass *klass) {
  GParamSpec *const specs[] = {
      gst_ident_output_spec(output_type()),
      engine_spec(),
      g_param_spec_enum("noise-model", "Noise model", "Where the noise enters the plant",
                        noise_model_type(), SYSIDENT_NOISE_AUTO, GST_IDENT_PARAM_READY),
      NULL,
  };
  gst_ident_install_properties(G_OBJECT_CLASS(klass), specs);
  GST_DEBUG_CATEGORY_INIT(klass->debug, "rlsident", 0, "RLS system identifier");
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "RLS system identifier", "Filter/Analyzer/Audio",
      "Identifies a linear model between the channels of a stream by recursive least squares",
      GST_SYSIDENT_AUTHOR);
}

static void gst_rls_ident_init(GstRlsIdent *self G_GNUC_UNUSED) {
}
