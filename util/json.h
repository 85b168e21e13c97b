#ifndef UTIL_JSON_H
#define UTIL_JSON_H

#include <stdio.h>

/* Writes any bytes as a valid JSON string. What is not UTF-8 becomes U+FFFD. */
void json_write_string(FILE *out, const char *text);

#endif
