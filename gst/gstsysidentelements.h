/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

#define GST_SYSIDENT_AUTHOR "The gst-sysident developers"

GST_ELEMENT_REGISTER_DECLARE(rlsident);
GST_ELEMENT_REGISTER_DECLARE(jmlsident);
GST_ELEMENT_REGISTER_DECLARE(identlog);
GST_ELEMENT_REGISTER_DECLARE(identtestsrc);
GST_ELEMENT_REGISTER_DECLARE(rlsecho);
GST_ELEMENT_REGISTER_DECLARE(rlsechoprobe);
GST_ELEMENT_REGISTER_DECLARE(csvparse);
GST_ELEMENT_REGISTER_DECLARE(csvenc);
GST_ELEMENT_REGISTER_DECLARE(identscope);
