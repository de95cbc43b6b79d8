/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small files in the forms that people have, each with all that must come of it. Every one is read
 * whole and a byte at a time. In what is expected, * stands for any text. */
#include "reading.h"

typedef struct {
  const char *name;
  const char *text;
  gsize size;
  const char *settings;
  const char *expected;
} Form;

#define FORM(name, text, settings, expected)                                                       \
  { name, text, sizeof(text) - 1, settings, expected }
#define UY "u,y|1.5,2|3,-4.25"

/* One form a line reads better than the formatter's wrapping. */
/* clang-format off */
static const Form forms[] = {
  FORM("separator/comma", "u,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("separator/semicolon", "u; y\n1,5;2\n3;-4,25\n", "", UY),
  FORM("separator/tab", "u\ty\n1,5\t2\n3\t-4,25\n", "", UY),
  FORM("separator/bar", "u|y\n1.5|2\n3|-4.25\n", "", UY),
  FORM("separator/aligned", "    u      y\n  1.5      2\n    3  -4.25\n", "", UY),
  FORM("separator/aligned-commas", "u y\n1,5 2,0\n3,0 -4,25\n", "", UY),
  FORM("separator/aligned-commas-alone", "1,5 2,0\n3,0 -4,25\n", "", "1.5,2|3,-4.25"),
  FORM("separator/aligned-by-tabs", "u\t\ty\n1.5\t\t2\n3\t-4.25\n", "", UY),
  FORM("separator/double-tabs", "u\ty\n1.5\t\t2\n3\t\t-4.25\n", "", UY),
  FORM("separator/tabs-and-spaces", "1 2\t3\n4 5\t6\n", "", "1,2,3|4,5,6"),
  FORM("separator/tab-with-empty-cell", "a\tb\tc\n1\t\t3\n4\t\t6\n7\t8\t9\n", "", "a,b,c|1,NaN,3|4,NaN,6|7,8,9"),
  FORM("separator/comma-and-tab", "u,\ty\n1.5,\t2\n3,\t-4.25\n", "", UY),
  FORM("separator/comma-in-spaces", "1 , 2\n3 , 4\n", "", "1,2|3,4"),
  FORM("separator/trailing", "u,y,\n1.5,2,\n3,-4.25,\n", "", UY),
  FORM("separator/trailing-in-rows", "u;y\n1.5;2;\n3;-4.25;\n", "", UY),
  FORM("separator/excel-hint", "sep=;\nu;y\n1,5;2\n3;-4,25\n", "", UY),
  FORM("separator/others-in-text", "u,y,n\n1.5,2,a;1\n3,-4.25,b;2\n", "", UY),
  FORM("separator/comma-in-names", "t, s\tU, V\n1,5\t2,5\n3,5\t4,5\n", "", "t, s,U, V|1.5,2.5|3.5,4.5"),
  FORM("separator/label-ends-in-digit", "id,v\nSensor 1,20\nSensor 2,21\n", "", "v|20|21"),
  FORM("separator/label-or-decimal", "Sensor 1,20\nSensor 2,21\n", "", "error: Line 1: *separator=comma or decimal=comma."),
  FORM("separator/other-in-settings", "Rate,100\nGain,2\n\nu y\n1.5 2\n3 -4.25\n", "", UY),
  FORM("separator/others-in-names", "\"a;1;\",b\n2,4\n", "", "a;1;,b|2,4"),
  FORM("separator/given", "u:y\n1.5:2\n3:-4.25\n", "separator=:", UY),
  FORM("separator/given-wrongly", "1,5;2,5\n3,5;4,5\n", "separator=comma", "error: Line 1: *"),
  FORM("separator/impossible", "1\n", "separator=.", "error: \".\" cannot be the separator*"),

  FORM("lines/cr", "u,y\r1.5,2\r3,-4.25", "", UY),
  FORM("lines/numbered-as-in-an-editor", "u,y\r\r\n1,2\r\r3,4\r\n\n5,x\n", "", "u,y|1,2|3,4|error: Line 6: *"),
  FORM("lines/blank", "\n\nu,y\n\n1.5,2\n  \n\t\n3,-4.25\n\n", "", UY),
  FORM("lines/bom", "\xef\xbb\xbf" "1,2\n3,4\n", "", "1,2|3,4"),
  FORM("lines/nul-padding", "u,y\r\n\0" "1.5\0\0,2\r\n\0" "3,-4.25\r\n\0\0\0", "", UY),
  FORM("lines/nul-in-number", "u,y\n1,2\n3,4\0\0" "5\n", "", "error: Line 3: there are NUL bytes*"),
  FORM("lines/dos-end", "u,y\r\n1.5,2\r\n3,-4.25\r\n\x1a", "", UY),
  FORM("encoding/wrong", "u,y\ns,\xb0" "C\n1,2\n", "", "error: Line 2: this is not UTF-8*encoding=*"),
  FORM("encoding/windows", "u,\xb0" "C\n1,2\n", "encoding=WINDOWS-1252", "u,°C|1,2"),
  FORM("encoding/utf-16", "\xff\xfeu\0\n\0" "1\0" "2\0\n\0", "encoding=UTF-16", "u|12"),
  FORM("encoding/utf-16-unsaid", "\xff\xfeu\0v\0\n\0" "1\0" "2\0\n\0", "", "error: Line 1: this is not UTF-8*"),
  FORM("encoding/utf-16-no-bom", "1\0" "2\0,\0" "3\0\n\0", "", "error: Line 1: *encoding=UTF-16LE*"),
  FORM("encoding/cut-off", "1\0\n\0" "2", "encoding=UTF-16LE", "error: Line 2: this is not UTF-16LE*"),
  FORM("encoding/last-letter-held-back", "u,y\n1,2\n3,NA", "encoding=WINDOWS-1258", "u,y|1,2|3,NaN"),
  FORM("encoding/wrong-later", "1\n2\n\x81\n", "encoding=WINDOWS-1252", "error: Line 3: this is not WINDOWS-1252*"),
  FORM("encoding/unknown", "1\n", "encoding=runes", "error: The encoding \"runes\" is unknown*"),

  FORM("quotes/everywhere", "\"u\",\"y\"\n\"1.5\",\" 2 \"\n\"3\",\"-4.25\"\n", "", UY),
  FORM("quotes/decimal-commas", "u,y\n\"1,5\",2\n3,\"-4,25\"\n", "", UY),
  FORM("quotes/line-break", "u,n,y\n1.5,\"a\n7,8,9\",2\n3,b,-4.25\n5,c,x\n", "", UY "|error: Line 5: *"),
  FORM("quotes/line-break-in-name", "\"u\n(V)\",y\n1,2\n", "", "u (V),y|1,2"),
  FORM("quotes/inches", "u,n,y\n1.5,5\" disk,2\n3,\"a\" b,-4.25\n", "", UY),
  FORM("quotes/open-in-title", "\"Run 7\nu,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("quotes/open-in-comment", "u,y\n1.5,2\n# a,\"b\n3,-4.25\n", "", UY),
  FORM("quotes/open-in-row", "u,n\n1,a\n2,\"b\n3,c\n4,\"d\"\n", "", "u|1|error: Line 3: a quote opens*"),
  FORM("quotes/open-at-end", "u,n\n1,a\n2,\"b\n3,c\n", "", "u|1|error: Line 3: a quote opens*"),

  FORM("heading/none", "1.5,2\n3,-4.25\n", "", "1.5,2|3,-4.25"),
  FORM("heading/one-row", "1,2,3", "", "1,2,3"),
  FORM("heading/title", "Run 7,\n,\nu,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/title-only", "Hair dryer run 7 of 9\n1.5 2\n3 -4.25\n", "", "1.5,2|3,-4.25"),
  FORM("heading/units", "u,y\n(ms),(V)\n\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/unknown-units", "u,y\nfurlong,stone\n1.5,2\n3,-4.25\n", "columns=u,y", UY),
  FORM("heading/groups", "In,Out\nu,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/settings", "Model,MSO54\nLength,1000\nInterval,1e-9\nGain,1\nOffset,0\nDelay,0\nLabel,\nu,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/settings-with-numbers", "MIN=0\t-1\nMAX=9,5\t1\nu\ty\n1,5\t2\n3\t-4,25\n", "", UY),
  FORM("heading/count-first", "2\nu y\n1.5 2\n3 -4.25\n", "", UY),
  FORM("heading/in-comment", "# made today\n# u y\n1.5 2\n3 -4.25\n", "", UY),
  FORM("heading/in-tight-comment", "#u,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/under-comment", "# a,b\nu,y\n# p,q\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/ruled", "u     y\n---  ---\n1.5   2\n3  -4.25\n", "", UY),
  FORM("heading/aligned-with-spaces", "Time (s)   Out (V)\n1.5   2\n", "", "Time (s),Out (V)|1.5,2"),
  FORM("heading/aligned-over-date", "time u y\n2024-01-15 12:00:00 1.5 2\n2024-01-15 12:00:01 3 -4.25\n", "columns=u,y", UY),
  FORM("heading/numbers", "x-axis,1,2\n0.5,1,2\n1.5,3,4\n", "columns=2", "2|2|4"),
  FORM("heading/numbers-unasked", "x-axis,1,3\n0.5,1.5,2.5\n1.5,3.5,4.5\n", "", "x-axis,1,3|0.5,1.5,2.5|1.5,3.5,4.5"),
  FORM("heading/numbers-over-units", "x-axis,1,2\nsecond,Volt,Volt\n0.5,1,2\n", "", "x-axis,1,2|0.5,1,2"),
  FORM("heading/only-numbers-by-name", "1,2\n0.5,1.5\n2.5,3.5\n", "columns=2,1", "2,1|1.5,0.5|3.5,2.5"),
  FORM("heading/only-numbers-over-units", "1,2\nV,V\n0.5,1.5\n2.5,3.5\n", "", "1,2|0.5,1.5|2.5,3.5"),
  FORM("heading/only-numbers-over-index", ",0,1\n0,0.5,1.5\n1,2.5,3.5\n", "", "#0,0,1|0,0.5,1.5|1,2.5,3.5"),
  FORM("heading/only-numbers", "0,1,2\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n.1,.2,.3\n", "", "error: Line 1: *header-line=1*first-line=1*"),
  FORM("heading/names-or-sample", "oops,2.5\n1,3.5\n2,4.5\n", "", "error: Line 1: \"oops,2.5\" may be column names or a sample*"),
  FORM("heading/names-or-first-sample", "0,oops\n1,3.5\n2,4.5\n", "", "error: Line 1: \"0,oops\" may be*"),
  FORM("heading/given", "400,500.5\n1,2\n", "header-line=1", "400,500.5|1,2"),
  FORM("heading/given-first-line", "u,y\n9,9\n1.5,2\n3,-4.25\n", "header-line=1 first-line=3", UY),
  FORM("heading/first-line-alone", "u,y\n9,8\n1.5,2\n3,-4.25\n", "first-line=3", UY),
  FORM("heading/given-none", "a,b\n1,2,3\n", "header-line=0", "1,2,3"),
  FORM("heading/too-short", "u,y\n1,5,2,5\n3,5,4,5\n", "", "error: Line 1: there are 2 names*4 cells*header-line=0*"),
  FORM("heading/row-labels", "u,y\na,1,2\nb,3,4\n", "columns=u", "error: Line 1: there are 2 names*"),
  FORM("heading/row-names", "\"u\" \"y\"\n\"1\" 1.5 2\n\"2\" 3 -4.25\n", "columns=u,y", UY),
  FORM("heading/row-names-unasked", "\"u\" \"y\"\n\"1\" 1.5 2\n\"2\" 3 -4.25\n", "", "#0,u,y|1,1.5,2|2,3,-4.25"),
  FORM("heading/row-names-and-commas", "\"u\",\"y\"\n\"a b\",1.5,2\n\"c\",3,-4.25\n", "", UY),
  FORM("heading/over-a-failed-row", "u,y\nERR,ERR\n1.5,2\n3,-4.25\n", "", UY),
  FORM("heading/over-a-dated-failed-row", "d,u\n12:00,ERR\n12:01,2\n12:02,3\n", "", "u|error: Line 2: \"ERR\"*"),
  FORM("heading/first-line-without-names", "0.5,800.5\n1.5,900.5\n1.5,2\n3,-4.25\n", "first-line=3", "1.5,2|3,-4.25"),
  FORM("heading/first-line-far-below", "u,y\n9,8\n9,8\n9,8\n9,8\n9,8\n9,8\n9,8\n1.5,2\n3,-4.25\n", "first-line=9", UY),
  FORM("heading/escapes", "u\x1b[2J,\xe2\x80\xaey\xc2\x9b\n1,2\n", "", "u [2J,y|1,2"),
  FORM("heading/alone", "u,y\n", "", "error: Line 1: there is no row of numbers*"),
  FORM("heading/empty-input", "", "", "error: The input is empty*"),

  FORM("makers/rigol", "X,u,y,Start,Increment,\nSequence,Volt,Volt,-6e-3,1e-5\n0,1.5,2,\n1,3,-4.25,\n", "", "X,u,y|0,1.5,2|1,3,-4.25|warning: *\"Start\"*left out*|warning: *\"Increment\"*left out*"),
  FORM("makers/tektronix", "\"Length\",4,\"Points\",0,5\nInterval,1e-3,s,1,6\n,,,2,7\nSource,CH1,,3,8\n", "", "0,5|1,6|2,7|3,8"),
  FORM("makers/settings-on-the-right", "u,y,,Gain,2\n1.5,2,,Rate,100\n3,-4.25,,,\n5,6,,,\n7,8,,,\n", "", UY "|5,6|7,8"),
  FORM("makers/lecroy", "LECROY,123,Waveform\nSegments,1,Size,2\nSegment,Trig,Since\n#1,15-Jan-2024 12:00:00,0\nu,y\n1.5,2\n3,-4.25\n", "", UY),
  FORM("makers/labview", "Channels\t2\t\nSamples\t2\t2\nX0\t0\t0\n***End_of_Header***\t\t\nX_Value\tu\ty\tComment\n\t1,5\t2\n\t3\t-4,25\n", "", UY "|warning: *\"X_Value\"*left out*|warning: *\"Comment\"*left out*"),
  FORM("makers/campbell", "\"TOA5\",\"site\",\"CR1000\",\"123\"\n\"T\",\"u\",\"y\"\n\"TS\",\"Volts\",\"Deg C\"\n\"\",\"Avg\",\"Smp\"\n\"2024-01-15 12:00:00\",1.5,2\n\"2024-01-15 12:01:00\",3,\"NAN\"\n", "", "u,y|1.5,2|3,NaN"),
  FORM("makers/campbell-statistics", "\"TOA5\",\"site\",\"CR1000\",\"1\",\"OS\"\n\"T\",\"n\",\"u\",\"at\",\"y\"\n\"TS\",\"RN\",\"ppm\",\"\",\"Deg C\"\n\"\",\"\",\"Max\",\"TMx\",\"Max\"\n\"2024-01-15 12:00:00\",0,1.5,\"2024-01-15 11:59:10\",2\n\"2024-01-15 12:01:00\",1,3,\"2024-01-15 12:00:40\",4\n", "", "n,u,y|0,1.5,2|1,3,4"),
  FORM("makers/hobo", "\"Plot Title: 1\"\n\"#\",\"Date\",\"y\",\"Stopped\"\n1,01/15/24 01:00:00 PM,2.5,\n2,01/15/24 02:00:00 PM,3.5\n3,01/15/24 03:00:00 PM,,Logged\n", "", "#,y|1,2.5|2,3.5|3,NaN"),

  FORM("columns/by-name", "t, Y ,U\n0,2,1.5\n1,-4.25,3\n", "columns=u,~y", "U,Y|1.5,2|3,-4.25"),
  FORM("columns/by-position", "a,b,c\n1,2,3\n", "columns=#2,#0,a", "c,a,a|3,1,1"),
  FORM("columns/accents", "Tempe\xcc\x81rature,b\n1,2\n", "columns=TEMPÉRATURE", "*rature|1"),
  FORM("columns/comma-in-name", "\"a,b\",c\n1,2\n", "columns=\"a,b\"", "a,b|1"),
  FORM("columns/unknown", "u,,y\n1,2,3\n", "columns=v", "error: Line 2: *no column \"v\"*#0 \"u\", #1, #2 \"y\"."),
  FORM("columns/past-the-last", "1,2\n", "columns=#2", "error: Line 1: *no column \"#2\"*#0, #1.*"),
  FORM("columns/named-twice", "u,y,u\n1,2,3\n", "columns=u", "error: *#0 or #2."),
  FORM("columns/dates-and-text", "d,t,u,n,y\n15.01.2024,12:00,1.5,ok,2\n16.01.2024,12:01,3,a b,-4.25\n", "", UY),
  FORM("columns/addresses", "host,v\n10.0.0.1,1\n10.0.0.2,2\n", "", "v|1|2"),
  FORM("columns/ctime", "Serial,123\nt,v\nMon Jan 15 12:00:00 2024,1\nMon Jan 15 12:00:01 2024,2\n", "", "v|1|2"),
  FORM("columns/behind-a-time", "u,y\n12:00:00.123 -> 1.5,2\n12:00:00.223 -> 3,4\n", "", "u,y|1.5,2|3,4"),
  FORM("columns/month-names", "31 Jan 2024,1\n1 Feb 2024,2\n", "", "1|2"),
  FORM("columns/iso-times", "t,v\n2024-01-15T12:00:00.5Z,1\n2024-01-15T12:00:01.0Z,2\n", "", "v|1|2"),
  FORM("columns/date-asked-for", "d,v\n2024-01-15,1\n", "columns=d", "d|error: Line 2: \"2024-01-15\" in column \"d\" is not a number*"),
  FORM("columns/with-units", "u,y\n1,2 V\n3,4 V\n", "", "u,y|1,2|3,4"),
  FORM("columns/mostly-overloaded", "u,y\n1,OVER\n2,OVER\n3,0.5\n", "", "u,y|error: Line 2: \"OVER\"*"),
  FORM("columns/remark-is-a-number", "u,n\n1,a\n2,7\n3,b\n", "", "u|1|2|3|warning: Line 3: column \"n\" has the number 7*"),
  FORM("columns/unread-text", "t,u,y\n0,1.5,2\nlate,3,-4.25\n", "columns=u,y", UY),
  FORM("columns/hash-labels", "n,u,y\n#1,1.5,2\n#2,3,-4.25\n", "", UY),

  FORM("affixes/units", "d,u,y\n2024-01-01 00:00:00,1.5 V,2°C\n2024-01-01 00:01:00,3V,−4.25 °C\n", "", UY),
  FORM("affixes/other-units", "a;b;c;d\n5 %;1,5 m/s2;$1.234,5;2e3 €\n6 %;2,5 m/s2;$7;1e3 €\n", "columns=a,b,c,d", "a,b,c,d|5,1.5,1234.5,2000|6,2.5,7,1000"),
  FORM("affixes/unit-changes", "u,y\n1,900 mV\n2,950 mV\n3,1.1 V\n", "", "u,y|1,900|2,950|error: Line 4: \"1.1 V\"*"),
  FORM("affixes/unit-in-few-rows", "u,y\n1,2\n2,3\n3,4\n4,9 mV\n5,8 mV\n", "", "u,y|1,2|2,3|3,4|error: Line 5: *"),
  FORM("affixes/empty-cell", "u,y\n1,2 V\n2,\n3,4 V\n4,5 V\n", "", "u,y|1,2|2,NaN|3,4|4,5"),
  FORM("affixes/signs-are-none", "u,y\n1,(2)\n3,(4)\n", "", "u,y|error: Line 2: \"(2)\"*"),
  FORM("affixes/limits-are-none", "u,y\n1,<2\n3,<2\n", "", "u,y|error: Line 2: \"<2\"*"),
  FORM("affixes/in-settings", "Filter,ON\nInvert,OFF\nRange,10 V\nOffset,0 V\n\n# u,y\n1.5,2\n3,-4.25\n", "", "*|1.5,2|3,-4.25"),
  FORM("affixes/labels", "u:1.5,y:2\nu:3,y:-4.25\nu:5,y:nan\n", "", UY "|5,NaN"),
  FORM("affixes/labels-and-blanks", "u=1.5V y=2\nu=3V y=-4.25\n", "columns=u,y", UY),
  FORM("affixes/labels-and-spaces", "u: 1.5 V, y: 2\nu: 3 V, y: -4.25\n", "", UY),
  FORM("affixes/labels-swap", "u:1,y:2\ny:4,u:3\nu:5,y:6\nu:7,y:8\nu:9,y:0\n", "", "u,y|1,2|error: Line 2: *"),
  FORM("affixes/labels-beside-numbers", "id=7,1.5\nid=7,3\n", "", "#1|1.5|3|warning: *\"id\"*left out*columns."),
  FORM("affixes/monitor", "10:15:00.120 -> 1.5,2\n10:15:01.120 -> 3,-4.25\n", "", "1.5,2|3,-4.25"),
  FORM("affixes/monitor-header", "10:15:00.020 -> u,y\n10:15:00.120 -> 1.5,2\n10:15:01.120 -> 3,-4.25\n", "", UY),
  FORM("affixes/monitor-labels", "10:15:00.120 -> u:1.5,y:2\n10:15:01.120 -> u:3,y:-4.25\n", "", UY),
  FORM("affixes/truths", "r,y\nTRUE,25\nFALSE,20\nOn,26\n", "columns=r,y", "r,y|1,25|0,20|1,26"),
  FORM("affixes/words-are-no-truths", "r,y\nno data,25\nno data,20\n", "columns=r,y", "r,y|error: Line 2: \"no data\"*"),
  FORM("affixes/truths-unasked", "r,y\nTRUE,25\nFALSE,20\n", "", "y|25|20|warning: *\"r\"*left out*columns."),

  FORM("single/named", "v\n1.5\n2\n", "", "v|1.5|2"),
  FORM("single/name-with-spaces", "Room temp (C)\n1.5\n2\n", "", "Room temp (C)|1.5|2"),
  FORM("single/name-with-number", "Channel 1\n1.5\n2\n", "", "Channel 1|1.5|2"),
  FORM("single/decimal-commas", "v\n1,5\n2\n3,25\n", "", "v|1.5|2|3.25"),
  FORM("single/or-two", "v\n1,5\n3,25\n", "", "error: Line 2: *separator=comma or decimal=comma."),
  FORM("single/said-to-be-one", "1,5\n3,25\n", "decimal=comma", "1.5|3.25"),
  FORM("single/two-despite-decimal", "u,y\n1,2\n3,4\n", "decimal=comma", "u,y|1,2|3,4"),
  FORM("single/said-to-be-two", "v\n1,5\n3,25\n", "separator=comma", "1,5|3,25"),
  FORM("single/no-integers", "1,5\n3,05\n", "", "error: Line 2: in \"3,05\"*"),
  FORM("single/comma-in-name", "Level, mm\n1,5\n3,05\n", "", "error: Line 3: in \"3,05\"*"),
  FORM("single/two-with-padding", "year,month\n2024,01\n2024,02\n", "", "year,month|2024,1|2024,2"),
  FORM("single/empty-cell", "v\n1\n\"\"\n2\n", "", "v|1|NaN|2"),
  FORM("single/blank-line", "v\n1\n\n2\n", "", "v|1|2|warning: Line 3: blank*"),
  FORM("single/damaged-first", "v\n1.5x\n2\n3\n", "", "v|error: Line 2: \"1.5x\"*"),
  FORM("single/damaged-last", "v\n1\n2\nERR\n", "", "v|1|2|error: Line 4: \"ERR\"*"),
  FORM("single/spreadsheet-error", "v\n1\n#DIV/0!\n2\n", "", "v|1|error: Line 3: \"#DIV/0!\"*"),

  FORM("numbers/spellings", "+1.5E+01 .5 5. -0 1.5D-01 007 −2 １２\n", "", "15,0.5,5,-0,0.15,7,-2,12"),
  FORM("numbers/not-finite", "a,b,c,d,e\n-nan,NaN,inf,-Infinity,∞\n", "", "a,b,c,d,e|NaN,NaN,inf,-inf,inf"),
  FORM("numbers/missing", "a,b,c,d\n1,2,3,4\nNA,#N/A,null,\n", "", "a,b,c,d|1,2,3,4|NaN,NaN,NaN,NaN"),
  FORM("numbers/missing-given", "u,y\n-9999,2\n3,OVER\n5,6\n", "missing=-9999,over", "u,y|NaN,2|3,NaN|5,6"),
  FORM("numbers/missing-throughout", "u,y\n-9999,2\n-9999,4\n", "missing=-9999", "y|2|4|warning: *\"u\"*left out*"),
  FORM("numbers/hexadecimal", "u,y\n1,2\n3,0x10\n", "", "u,y|1,2|error: Line 3: \"0x10\"*"),
  FORM("numbers/too-large", "u,y\n1,2\n3,1e999\n", "", "u,y|1,2|error: Line 3: \"1e999\"*"),
  FORM("numbers/superscript", "u,y\n1,2\n3,10²\n", "", "u,y|1,2|error: Line 3: \"10²\"*"),
  FORM("marks/thousands-commas", "u,y\n\"1,200\",\"1,234.5\"\n", "", "u,y|1200,1234.5"),
  FORM("marks/thousands-points", "u;y\n1.200;1.234,5\n", "", "u,y|1200,1234.5"),
  FORM("marks/thousands-gaps", "u;y\n1\u00a0200;1'234,5\n", "", "u,y|1200,1234.5"),
  FORM("marks/three-decimals", "u;y\n1,200;2,345\n", "", "u,y|1.2,2.345"),
  FORM("marks/shown-by-a-neighbour", "u\ty\n1,200\t0,5\n", "", "u,y|1.2,0.5"),
  FORM("marks/by-column", "u;y\n0.5;2,25\n", "", "u,y|0.5,2.25"),
  FORM("marks/doubtful", "u\ty\n1\t1,200\n", "", "u,y|error: Line 2: the mark in \"1,200\"*decimal=point or decimal=comma."),
  FORM("marks/doubtful-among-integers", "u;y\n1;963\n2;1.120\n", "", "u,y|1,963|error: Line 3: the mark in \"1.120\"*"),
  FORM("marks/given", "u;y\n1;963\n2;1.120\n", "decimal=comma", "u,y|1,963|2,1120"),
  FORM("marks/mixed", "u;y\n1;2,5\n2;3.5\n", "", "u,y|1,2.5|error: Line 3: \"3.5\"*another decimal mark*"),

  FORM("rows/first-has-empty-cell", "u,y\n,2\n3,4\n", "", "u,y|NaN,2|3,4"),
  FORM("rows/first-has-empty-cell-alone", "1,\n3,4\n5,6\n", "", "1,NaN|3,4|5,6"),
  FORM("rows/first-is-empty", "u,y\n,\nNA,NA\n3,4\n", "", "u,y|NaN,NaN|NaN,NaN|3,4"),
  FORM("rows/first-is-empty-under-units", "u,y,z\n,V,\n,,\n3,4,5\n", "", "u,y,z|NaN,NaN,NaN|3,4,5"),
  FORM("rows/first-has-only-a-date", "d,y\n2024-01-15,\n2024-01-16,4\n", "", "y|NaN|4"),
  FORM("rows/first-has-only-a-label", "n,y\na,\nb,4\n", "", "y|NaN|4"),
  FORM("rows/first-is-damaged", "u,y\nERR,2\n3.5,4.5\n5.5,6.5\n", "", "u,y|error: Line 2: \"ERR\"*"),
  FORM("rows/first-is-wholly-damaged", "u,y\n1.5x,2y\n3,4\n", "", "u,y|error: Line 2: \"1.5x\"*"),
  FORM("rows/first-is-short", "u,y\n1\n3,4\n5,6\n", "", "u,y|error: Line 2: the row has 1 cell,*"),
  FORM("rows/first-is-long", "u,y\n1,2,9\n3,4\n5,6\n", "", "u,y|error: Line 2: the row has 3 cells*"),
  FORM("rows/empty-inside-and-after", "u,y\n1,2\n,\n3,4\n,\n,\n", "", "u,y|1,2|NaN,NaN|3,4"),
  FORM("rows/short", "t,u,y\n0,1,2\n1,3\n2,5,6\n", "columns=u", "u|1|error: Line 3: the row has 2 cells*"),
  FORM("rows/short-in-two-columns", "u,y\n1,2\n3\n5,6\n", "", "u,y|1,2|error: Line 3: the row has 1 cell,*"),
  FORM("rows/long", "u,y,\n1,2,\n3,4,5\n6,7,\n", "", "u,y|1,2|error: Line 3: the row has 3 cells*"),
  FORM("rows/long-without-header", "1,2\n3,4\n5,6,7\n", "", "1,2|3,4|error: Line 3: the row has 3 cells*"),
  FORM("rows/starts-in-mid-row", "20.0,C\n1.0,m,12.1,V,0.3,A\n2.0,m,12.2,V,0.4,A\n3.0,m,12.3,V,0.5,A\n", "", "1,12.1,0.3|2,12.2,0.4|3,12.3,0.5|warning: Line 1: *end of a row*"),
  FORM("rows/lenient-keeps-columns", "1,m,2,V,3,A\n4,C\n5,m,6,V,7,A\n8,m,9,V,0,A\n", "strict=false", "1,2,3|NaN,NaN,NaN|5,6,7|8,9,0|warning: *Line 2: *"),
  FORM("rows/cut-off", "t,u,y\n0,1,2\n1,3", "", "t,u,y|0,1,2|error: Line 3: *last-line*"),
  FORM("rows/comments", "u,y\n1.5,2\n# a\n#b 7\n% c\n// d\n#0.5,1\n3,-4.25\n", "", UY),
  FORM("rows/text-in-the-middle", "u,y\n1,2\npaused\n3,4\n5,6\n", "", "u,y|1,2|error: Line 3: there is text in the middle*\"paused\"*"),
  FORM("rows/words-in-the-middle", "1,2\nx,x\n3,4\n5,6\n7,8\n", "", "1,2|error: Line 2: \"x\"*"),
  FORM("rows/header-again", "u,y\n1,2\nu,y\n3,4\n5,6\n", "", "u,y|1,2|error: Line 3: *"),
  FORM("rows/two-tables", "u,y\n1,2\n3,4\n\na,b,c\n1,2,3\n4,5,6\n7,8,9\n", "", "error: Line 2: one table starts here and another at line 6*"),
  FORM("rows/second-table", "u,y\n1,2\n3,4\n\na,b,c\n1,2,3\n4,5,6\n", "first-line=6", "a,b,c|1,2,3|4,5,6"),
  FORM("rows/lenient", "u,y\n1,x\n2,3\npaused\n4\n5,6\n", "strict=false", "u,y|1,NaN|2,3|NaN,NaN|NaN,NaN|5,6|warning: *Line 2: *"),
  FORM("rows/footer", "u,y\n1.5,2\n3,-4.25\n\nEnd of data\nSamples,2\n", "", UY "|warning: Line 5: \"End of data\"*footer*"),
  FORM("rows/footer-set-apart", "u,y\n1.5,2\n3,-4.25\n\nStatus,OK\n", "", UY "|warning: Line 5: *"),
  FORM("rows/footer-under-dates", "d,u,y\n2024-01-15,1.5,2\n2024-01-16,3,-4.25\nEnd,,\n", "", UY "|warning: Line 4: *"),
  FORM("rows/count-under-dates", "d,v\n2024-01-15,1.5\n2024-01-16,3\nSamples,2\n", "", "v|1.5|3|warning: Line 4: *"),
  FORM("rows/count-set-apart", "t,v\n0,1.5\n1,3\n\nSamples,2\n", "columns=v", "v|1.5|3|warning: Line 5: *"),
  FORM("rows/totals", "n,u,y\na,1.5,2\nb,3,-4.25\nTotal,4.5,-2.25\n", "", UY "|warning: Line 4: *"),
  FORM("rows/totals-in-unread-column", "t,u,y\n0,1.5,2\n1,3,-4.25\nMean,2,-1\n", "columns=u,y", UY "|warning: Line 4: *"),
  FORM("rows/labels-like-totals", "n,u,y\nmin,1.5,2\nmax,3,-4.25\n", "", UY),
  FORM("rows/code-fence", "```csv\nu,y\n1.5,2\n3,-4.25\n```\n", "", UY),
  FORM("rows/named-column-is-empty", "u,y,z\n1,,2\n3,,4\n", "", "u,z|1,2|3,4|warning: *\"y\"*left out*"),
  FORM("rows/last-line-empties-a-column", "u,y\n1,\n2,\n3,4\n", "last-line=3", "u|1|2|warning: *\"y\"*left out*"),
  FORM("rows/last-line", "u,y\n1.5,2\n3,-4.25\nx,x\n5,6\n", "last-line=3", UY),
};
/* clang-format on */

static void check_form(gconstpointer data) {
  const Form *form = data;
  g_autoptr(CsvOptions) options = options_new(form->settings);
  const gsize pieces[] = {G_MAXSIZE, 1};
  for (gsize i = 0; i < G_N_ELEMENTS(pieces); i++) {
    g_autoptr(Reading) reading = read_text(options, form->text, form->size, pieces[i]);
    g_autofree char *found = reading_to_string(reading);
    if (!g_pattern_match_simple(form->expected, found)) {
      g_assert_cmpstr(found, ==, form->expected);
      return;
    }
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_set_nonfatal_assertions();
  for (gsize i = 0; i < G_N_ELEMENTS(forms); i++) {
    g_autofree char *path = g_strconcat("/", forms[i].name, NULL);
    g_test_add_data_func(path, &forms[i], check_form);
  }
  return g_test_run();
}
