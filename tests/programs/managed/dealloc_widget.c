// A library whose release function has a name that ends like `realloc`.
#include <stdlib.h>

long* widget_new(void) { return calloc(4, sizeof(long)); }
void widget_dealloc(long* widget) { free(widget); }
long widget_read(const long* widget) { return widget[1]; }
