/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "gstrlsechoprivate.h"

gboolean gst_rls_echo_microphone_query(GstPad *pad, GstObject *parent, GstQuery *query);
gboolean gst_rls_echo_reference_query(GstPad *pad, GstObject *parent, GstQuery *query);
gboolean gst_rls_echo_src_query(GstPad *pad, GstObject *parent, GstQuery *query);
