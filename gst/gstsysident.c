/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "config.h"

#include "gstsysidentelements.h"
#include "gstsysidentreport.h"

static gboolean plugin_init(GstPlugin *plugin) {
  gboolean registered = plugin != NULL && gst_sysident_meta_get_info() != NULL;
#ifdef HAVE_IDENT
  registered &= GST_ELEMENT_REGISTER(rlsident, plugin);
  registered &= GST_ELEMENT_REGISTER(jmlsident, plugin);
  registered &= GST_ELEMENT_REGISTER(identlog, plugin);
  registered &= GST_ELEMENT_REGISTER(identtestsrc, plugin);
#endif
#ifdef HAVE_ECHO
  registered &= GST_ELEMENT_REGISTER(rlsecho, plugin);
  registered &= GST_ELEMENT_REGISTER(rlsechoprobe, plugin);
#endif
#ifdef HAVE_CSV
  registered &= GST_ELEMENT_REGISTER(csvparse, plugin);
  registered &= GST_ELEMENT_REGISTER(csvenc, plugin);
#endif
#ifdef HAVE_SCOPE
  registered &= GST_ELEMENT_REGISTER(identscope, plugin);
#endif
  return registered;
}

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, sysident,
                  "Real-time system identification and echo cancelling", plugin_init, VERSION,
                  "LGPL", PACKAGE, "Unknown package origin")
