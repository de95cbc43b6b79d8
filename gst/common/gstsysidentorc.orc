# SPDX-License-Identifier: LGPL-2.1-or-later
# Sample conversion to and from doubles.
#
# On the way out, cmpeqd and andq turn NaN into 0, and mind and maxd saturate. ORC's conversion to
# integers truncates, so they are rounded by adding 1.5 * 2^52, which leaves the nearest integer in
# the low 32 bits.

.function gst_sysident_orc_from_s16
.dest 8 out gdouble
.source 2 in gint16
.doubleparam 8 scale
.temp 4 wide
.temp 8 value

convswl wide, in
convld value, wide
muld out, value, scale


.function gst_sysident_orc_from_s32
.dest 8 out gdouble
.source 4 in gint32
.doubleparam 8 scale
.temp 8 value

convld value, in
muld out, value, scale


.function gst_sysident_orc_to_s16
.dest 2 out gint16
.source 8 in gdouble
.doubleparam 8 scale
.doubleparam 8 lowest
.doubleparam 8 highest
.doubleparam 8 rounder
.temp 8 value
.temp 8 is_number
.temp 4 wide

muld value, in, scale
cmpeqd is_number, value, value
andq value, value, is_number
maxd value, value, lowest
mind value, value, highest
addd value, value, rounder
convql wide, value
convssslw out, wide


.function gst_sysident_orc_to_s32
.dest 4 out gint32
.source 8 in gdouble
.doubleparam 8 scale
.doubleparam 8 lowest
.doubleparam 8 highest
.doubleparam 8 rounder
.temp 8 value
.temp 8 is_number

muld value, in, scale
cmpeqd is_number, value, value
andq value, value, is_number
maxd value, value, lowest
mind value, value, highest
addd value, value, rounder
convql out, value


.function gst_sysident_orc_to_f32
.dest 4 out gfloat
.source 8 in gdouble
.doubleparam 8 lowest
.doubleparam 8 highest
.temp 8 value
.temp 8 is_number

cmpeqd is_number, in, in
andq value, in, is_number
maxd value, value, lowest
mind value, value, highest
convdf out, value
