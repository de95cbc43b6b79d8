/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "gstrlsechoprivate.h"

gboolean gst_rls_echo_microphone_event(GstPad *pad, GstObject *parent, GstEvent *event);
gboolean gst_rls_echo_reference_event(GstPad *pad, GstObject *parent, GstEvent *event);
gboolean gst_rls_echo_src_event(GstPad *pad, GstObject *parent, GstEvent *event);
