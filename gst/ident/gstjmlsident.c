/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* jmlsident: identifies a model that jumps between linear modes, and the Markov chain behind it.
 *
 *   gst-launch-1.0 -q identtestsrc plant=jmls num-buffers=5 \
 *     ! jmlsident state-channels="<0,1>" taps=1 ! identlog ! fakesink
 *
 * It posts "jmlsident" messages with the fields of rlsident's, in which coefficients, std-errors
 * and noise-rms have the mode as their first axis, and with:
 *
 *   mode         gint                 the latest frame's, or -1
 *   occupancy    gdouble [mode]       share of the frames
 *   transition   gdouble [from][to]   rows sum to 1
 */
#include "gstidentfilter.h"
#include "gstidentproperties.h"
#include "gstsysidentelements.h"

typedef GstIdentFilter GstJmlsIdent;
typedef GstIdentFilterClass GstJmlsIdentClass;

GType gst_jmls_ident_get_type(void);
G_DEFINE_TYPE(GstJmlsIdent, gst_jmls_ident, GST_TYPE_IDENT_FILTER)
GST_ELEMENT_REGISTER_DEFINE(jmlsident, "jmlsident", GST_RANK_NONE, gst_jmls_ident_get_type())

static GType output_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      GST_IDENT_OUTPUT_VALUES,
      {SYSIDENT_OUTPUT_MODE, "One channel: the mode's index, or -1 for an outlier", "mode"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstJmlsIdentOutput", values);
}

static GType selection_type(void) {
  static gsize type;
  static const GEnumValue values[] = {
      {SYSIDENT_SELECTION_LIKELIHOOD, "Learnt noise levels and transitions, and an outlier class",
       "likelihood"},
      {SYSIDENT_SELECTION_RELATIVE_ERROR, "The rule of Chen, Bako and Lecoeuche; needs modes",
       "relative-error"},
      {0, NULL, NULL},
  };
  return gst_ident_enum_type(&type, "GstJmlsIdentSelection", values);
}

static void gst_jmls_ident_class_init(GstJmlsIdentClass *klass) {
  const sysident_switching defaults = sysident_default_settings().switching;
  GParamSpec *const specs[] = {
      g_param_spec_uint("modes", "Modes", "Number of modes (0: find it, up to max-modes)", 0,
                        SYSIDENT_MAX_MODES, defaults.modes, GST_IDENT_PARAM_READY),
      g_param_spec_uint("max-modes", "Maximum modes", "The most modes that modes=0 may find", 1,
                        SYSIDENT_MAX_MODES, defaults.max_modes, GST_IDENT_PARAM_READY),
      g_param_spec_enum("selection", "Selection", "How each frame's mode is chosen",
                        selection_type(), defaults.selection, GST_IDENT_PARAM_READY),
      g_param_spec_uint("seed", "Seed", "Seed of the random start of selection=relative-error", 0,
                        G_MAXUINT32, defaults.seed, GST_IDENT_PARAM_READY),
      gst_ident_output_spec(output_type()),
      NULL,
  };
  gst_ident_install_properties(G_OBJECT_CLASS(klass), specs);
  klass->switching = TRUE;
  GST_DEBUG_CATEGORY_INIT(klass->debug, "jmlsident", 0, "Switching system identifier");
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "Switching system identifier", "Filter/Analyzer/Audio",
      "Identifies linear models that take turns, and the Markov chain behind the jumps",
      GST_SYSIDENT_AUTHOR);
}

static void gst_jmls_ident_init(GstJmlsIdent *self G_GNUC_UNUSED) {
}
